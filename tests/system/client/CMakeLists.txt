set(libraries troupe_harness troupe::client troupe::testkit troupe_gateway_grpc)
# gRPC is not instrumented, so ThreadSanitizer would not see its locks.
if(NOT TROUPE_SANITIZE MATCHES thread)
  set(sanitized SANITIZED)
endif()
troupe_add_tests(session_test SOURCES cluster_client_test.cc session_test.cc LINK ${libraries} ${sanitized})

troupe_add_tests(grpc_test SOURCES grpc_test.cc LINK ${libraries} troupe_health_grpc)
target_compile_definitions(grpc_test PRIVATE TROUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                               TROUPE_BINARY_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(grpc_test example_python)

# Generated Python needs modules as new as protoc, so it runs with the Python beside that.
get_property(protoc GLOBAL PROPERTY TROUPE_PROTOC)
cmake_path(REPLACE_FILENAME protoc python3 OUTPUT_VARIABLE python)
set_source_files_properties(grpc_test.cc PROPERTIES COMPILE_DEFINITIONS TROUPE_GRPC_PYTHON="${python}")
