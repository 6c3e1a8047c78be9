troupe_add_module(persistence
  PUBLIC troupe::core protobuf::libprotobuf absl::status absl::statusor
  PRIVATE troupe::proto absl::flat_hash_map absl::flat_hash_set absl::strings)
target_include_directories(troupe_persistence SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

# Each store, and the suite that they pass, is a target of its own.
troupe_add_folders()
