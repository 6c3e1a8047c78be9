troupe_add_tests(cluster_routers_test SANITIZED LINK troupe::testkit_cluster)
