# Tests of real daemons. Each folder below has its own program, on one harness.
add_library(troupe_test_support STATIC harness/support.cc)
target_link_libraries(troupe_test_support PUBLIC troupe::demo troupe::testkit GTest::gmock)

add_library(troupe_harness STATIC harness/daemon.cc)
troupe_optimise_lightly(troupe_harness)
target_compile_definitions(troupe_harness PRIVATE TROUPE_DAEMON="$<TARGET_FILE:troupe>")
target_link_libraries(troupe_harness PUBLIC troupe_test_support)
add_dependencies(troupe_harness troupe)

add_library(troupe_store_servers STATIC harness/store_server.cc)
troupe_optimise_lightly(troupe_store_servers)
target_link_libraries(troupe_store_servers PUBLIC troupe_test_support troupe::postgres troupe::redis
                                                  troupe::sqlite PRIVATE SQLite::SQLite3)

troupe_add_folders()
