add_executable(troupe-cluster-bench main.cc soak.cc visitors.cc)
troupe_optimise_lightly(troupe-cluster-bench)
target_link_libraries(troupe-cluster-bench PRIVATE troupe_trial troupe_bank_harness troupe::client
                                                   absl::str_format GTest::gmock)
