troupe_add_tests(stream_nodes_test SANITIZED
                 LINK troupe::remote_streams troupe::testkit_cluster remote_test_proto)
if(TROUPE_SANITIZE)
  target_compile_definitions(stream_nodes_test PRIVATE TROUPE_TEST_WITHOUT_GRPC)
endif()
