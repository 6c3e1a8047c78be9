troupe_add_protos(troupe_bank_proto FILES bank.proto)

add_executable(troupe-bank daemon.cc)
target_link_libraries(troupe-bank PRIVATE troupe_bank_proto troupe::demo absl::cleanup)
# The benchmark measures it in place of the stock daemon.
target_link_libraries(troupe-bank PRIVATE troupe::allocator)

add_library(troupe_bank_harness STATIC bank.cc depositors.cc)
troupe_optimise_lightly(troupe_bank_harness)
target_compile_definitions(troupe_bank_harness PRIVATE TROUPE_BANK="$<TARGET_FILE:troupe-bank>")
target_link_libraries(troupe_bank_harness PUBLIC troupe_bank_proto troupe_harness troupe_store_servers)
add_dependencies(troupe_bank_harness troupe-bank)

troupe_add_tests(durability_test SOURCES faults_test.cc operations_test.cc
                 LINK troupe_bank_harness troupe_trial absl::cleanup)
