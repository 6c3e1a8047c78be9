troupe_add_module(testkit_cluster
  PUBLIC troupe::testkit troupe::remote troupe::cluster troupe::sharding troupe::sqlite
  PRIVATE absl::strings)
