# Tests of real daemons. Each folder below has its own program, on one harness.
add_library(troupe_test_support STATIC harness/support.cc)
target_link_libraries(troupe_test_support PUBLIC troupe::demo GTest::gmock)

add_library(troupe_harness STATIC harness/daemon.cc)
troupe_optimise_lightly(troupe_harness)
target_compile_definitions(troupe_harness PRIVATE TROUPE_DAEMON="$<TARGET_FILE:troupe>")
target_link_libraries(troupe_harness PUBLIC troupe_test_support)
add_dependencies(troupe_harness troupe)

add_subdirectory(daemon)
add_subdirectory(faults)
