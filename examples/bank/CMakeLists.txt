troupe_add_protos(example_bank_proto FILES bank.proto)

add_executable(example_bank bank.cc)
target_link_libraries(example_bank PRIVATE troupe::node troupe::persistence example_bank_proto)

troupe_add_tests(example_bank_test SERIAL SOURCES bank_test.cc LINK troupe_harness example_bank_proto)
target_compile_definitions(example_bank_test PRIVATE BANK_DAEMON="$<TARGET_FILE:example_bank>"
                                                     BANK_YAML="${CMAKE_CURRENT_SOURCE_DIR}/bank.yaml")
add_dependencies(example_bank_test example_bank)
