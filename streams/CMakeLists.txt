troupe_add_module(streams PUBLIC troupe::core PRIVATE absl::int128)
