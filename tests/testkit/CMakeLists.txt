troupe_add_tests(testkit_test LINK troupe::testkit SANITIZED)
add_subdirectory(cluster)
