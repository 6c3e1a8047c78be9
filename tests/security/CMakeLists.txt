troupe_add_tests(security_test LINK troupe_harness troupe::testkit troupe_gateway_grpc)
