troupe_add_module(testkit PUBLIC troupe::core GTest::gmock)
add_subdirectory(cluster)
