troupe_add_tests(core_test LINK troupe::core SANITIZED)
