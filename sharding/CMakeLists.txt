troupe_add_module(sharding
  PUBLIC troupe::core troupe::cluster absl::status absl::statusor
  PRIVATE troupe::proto troupe::persistence troupe::remote absl::flat_hash_map absl::flat_hash_set
          absl::node_hash_map absl::strings)
target_include_directories(troupe_sharding SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
