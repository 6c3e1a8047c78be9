troupe_add_protos(troupe_load_proto FILES load.proto)

add_library(troupe_trace STATIC trace.cc)
target_include_directories(troupe_trace PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(troupe_trace PUBLIC troupe::core troupe_load_proto)

add_executable(troupe-load daemon/load.cc daemon/main.cc daemon/stress.cc)
target_link_libraries(troupe-load PRIVATE troupe_trace troupe::demo)
# The benchmark measures it in place of the stock daemon.
target_link_libraries(troupe-load PRIVATE troupe::allocator)

add_library(troupe_trial STATIC checkers.cc network.cc trial.cc)
troupe_optimise_lightly(troupe_trial)
target_compile_definitions(troupe_trial PRIVATE TROUPE_LOAD_DAEMON="$<TARGET_FILE:troupe-load>")
target_link_libraries(troupe_trial PUBLIC troupe_harness troupe_trace)
add_dependencies(troupe_trial troupe-load)

troupe_add_tests(faults_test SOURCES checkers_test.cc network_test.cc process_test.cc
                 LINK troupe_trial SERIAL)
