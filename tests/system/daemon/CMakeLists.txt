troupe_add_tests(daemon_test LINK troupe_harness troupe_gateway_grpc)
target_compile_definitions(daemon_test PRIVATE TROUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
