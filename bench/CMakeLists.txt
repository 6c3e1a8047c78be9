troupe_add_protos(troupe_bench_proto FILES bench.proto)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(troupe-bench ${sources})
target_include_directories(troupe-bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(troupe-bench PRIVATE troupe::allocator troupe::node troupe::client troupe::remote_streams troupe_bench_proto
                                           absl::synchronization)

troupe_add_folders()
