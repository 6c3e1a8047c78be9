# The simulator is optimised like the product, since it runs thousands of seeds.
add_library(troupe_sim STATIC chaos.cc history.cc node.cc world.cc)
target_include_directories(troupe_sim PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(troupe_sim PUBLIC troupe::cluster troupe::proto absl::strings)

file(GLOB sources CONFIGURE_DEPENDS *_test.cc sharding_*.cc)
list(FILTER sources EXCLUDE REGEX replication_test)
troupe_add_tests(replication_sim_test SOURCES replication_test.cc LINK troupe_sim)
troupe_add_tests(sim_test SOURCES ${sources} LINK troupe_sim troupe::sharding)
