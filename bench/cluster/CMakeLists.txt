add_executable(troupe-cluster-bench main.cc)
troupe_optimise_lightly(troupe-cluster-bench)
target_link_libraries(troupe-cluster-bench PRIVATE troupe_trial absl::str_format)
