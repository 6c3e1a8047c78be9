troupe_add_tests(journal_node_test LINK troupe_harness SQLite::SQLite3)
