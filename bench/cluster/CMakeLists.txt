add_executable(troupe-cluster-bench main.cc)
target_compile_options(troupe-cluster-bench PRIVATE -O1)
target_link_libraries(troupe-cluster-bench PRIVATE troupe_trial absl::str_format)
