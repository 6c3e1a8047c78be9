add_executable(stores_test conformance_test.cc servers_test.cc)
troupe_optimise_lightly(stores_test)
target_link_libraries(stores_test PRIVATE troupe_store_servers troupe::store_conformance
                                          GTest::gtest_main)

# One process, so that the tests can share servers.
add_test(NAME Stores COMMAND stores_test)
set_tests_properties(Stores PROPERTIES LABELS plain)
