troupe_add_tests(cluster_test LINK troupe::cluster troupe_sim SANITIZED)
