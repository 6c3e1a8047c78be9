find_package(PostgreSQL REQUIRED)

add_executable(troupe-persistence-bench bare.cc main.cc)
target_link_libraries(troupe-persistence-bench PRIVATE troupe::allocator troupe_bank_harness absl::str_format
                                                       PkgConfig::hiredis PostgreSQL::PostgreSQL)
