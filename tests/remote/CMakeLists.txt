troupe_add_protos(remote_test_proto FILES test.proto LINK troupe::proto)
# gRPC is not instrumented, so sanitizers see only the in-memory transport.
troupe_add_tests(remote_test LINK troupe::remote troupe::testkit remote_test_proto
                                  absl::flat_hash_map SANITIZED)
if(TROUPE_SANITIZE)
  target_compile_definitions(remote_test PRIVATE TROUPE_TEST_WITHOUT_GRPC)
endif()
