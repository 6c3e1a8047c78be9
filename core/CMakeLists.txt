troupe_add_module(core
  PUBLIC absl::status absl::statusor absl::strings absl::any_invocable Threads::Threads
  PRIVATE absl::cord absl::flat_hash_map absl::flat_hash_set absl::time)
