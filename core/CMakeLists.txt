troupe_add_module(core
  PUBLIC absl::status absl::statusor absl::strings absl::any_invocable Threads::Threads
  PRIVATE absl::cleanup absl::cord absl::flat_hash_map absl::flat_hash_set absl::time)

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(troupe_core SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
