troupe_add_daemon(troupe-wide-bench SOURCES main.cc stage.cc ways.cc ../member.cc PROTOS wide.proto
                  LINK troupe_harness troupe::client absl::str_format absl::synchronization)
troupe_optimise_lightly(troupe-wide-bench)
