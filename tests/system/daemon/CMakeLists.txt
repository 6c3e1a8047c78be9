troupe_add_tests(daemon_test LINK troupe_harness troupe_gateway_grpc)
target_compile_definitions(daemon_test PRIVATE TROUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(troupe-custom custom/main.cc)
target_link_libraries(troupe-custom PRIVATE troupe::demo)
target_compile_definitions(daemon_test PRIVATE TROUPE_CUSTOM_DAEMON="$<TARGET_FILE:troupe-custom>")
add_dependencies(daemon_test troupe-custom)
