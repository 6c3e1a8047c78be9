troupe_add_protos(node_test_proto FILES json_test.proto settings_test.proto)

# ThreadSanitizer breaks protobuf's map fields, which reading JSON uses.
set(sanitized SANITIZED)
if(TROUPE_SANITIZE STREQUAL "thread")
  set(sanitized "")
endif()
troupe_add_tests(node_test LINK troupe_test_support node_test_proto ${sanitized})
target_compile_definitions(node_test PRIVATE TROUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
