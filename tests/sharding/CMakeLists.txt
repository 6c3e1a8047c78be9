troupe_add_protos(sharding_test_proto FILES tally.proto)
troupe_add_tests(sharding_test SANITIZED LINK troupe::sharding troupe::remote troupe::sqlite
                 troupe_faulty_store sharding_test_proto)
