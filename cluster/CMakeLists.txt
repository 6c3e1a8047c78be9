troupe_add_module(cluster PUBLIC troupe::core absl::status absl::statusor PRIVATE troupe::proto absl::strings)
