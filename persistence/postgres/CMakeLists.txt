troupe_add_module(postgres
  PUBLIC troupe::persistence
  PRIVATE PostgreSQL::PostgreSQL absl::flat_hash_map absl::str_format absl::strings)
