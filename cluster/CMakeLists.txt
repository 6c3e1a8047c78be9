troupe_add_module(cluster
  PUBLIC troupe::core troupe::remote absl::status absl::statusor
  PRIVATE troupe::proto absl::btree absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::strings)
target_include_directories(troupe_cluster SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
