troupe_add_module(sqlite PUBLIC troupe::persistence PRIVATE SQLite::SQLite3 absl::flat_hash_map absl::strings)
