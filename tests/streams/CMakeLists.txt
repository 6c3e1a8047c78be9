troupe_add_tests(streams_test LINK troupe::streams troupe::testkit SANITIZED)
