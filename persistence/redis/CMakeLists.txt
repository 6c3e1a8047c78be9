troupe_add_module(redis
  PUBLIC troupe::persistence
  PRIVATE PkgConfig::hiredis absl::flat_hash_map absl::str_format absl::strings)
