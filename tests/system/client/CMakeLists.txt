troupe_add_tests(client_test LINK troupe_harness troupe::client troupe::testkit troupe_gateway_grpc
                                  troupe_health_grpc)
target_compile_definitions(client_test PRIVATE TROUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                               TROUPE_BINARY_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(client_test example_python)

# Generated Python needs modules as new as protoc, so it runs with the Python beside that.
get_property(protoc GLOBAL PROPERTY TROUPE_PROTOC)
cmake_path(REPLACE_FILENAME protoc python3 OUTPUT_VARIABLE python)
set_source_files_properties(grpc_test.cc PROPERTIES COMPILE_DEFINITIONS TROUPE_GRPC_PYTHON="${python}")
