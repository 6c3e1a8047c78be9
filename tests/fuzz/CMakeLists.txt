option(TROUPE_FUZZ "Build fuzz-frame, fuzz-path and fuzz-config; meant for the asan preset" OFF)

add_library(troupe_parsers STATIC parsers.cc)
target_link_libraries(troupe_parsers PUBLIC troupe_test_support)

# ThreadSanitizer breaks protobuf's map fields, and these tests have one thread.
if(NOT TROUPE_SANITIZE STREQUAL "thread")
  troupe_add_tests(corpus_test SOURCES corpus_test.cc LINK troupe_parsers SANITIZED)
  target_compile_definitions(corpus_test PRIVATE TROUPE_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/corpus")
endif()

if(TROUPE_FUZZ)
  # Only the parsers report coverage, so the rest of an asan build is reused.
  function(troupe_guide_fuzzer module)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/${module}/src/)
    file(GLOB sources ${ARGN})
    set_source_files_properties(${sources} TARGET_DIRECTORY troupe_${module} PROPERTIES
                                COMPILE_OPTIONS -fsanitize=fuzzer-no-link SKIP_PRECOMPILE_HEADERS ON)
  endfunction()
  troupe_guide_fuzzer(core path.cc selection.cc directory.cc)
  troupe_guide_fuzzer(remote address.cc builtins.cc connection.cc frame.cc inbox.cc)
  troupe_guide_fuzzer(node config/*.cc text.cc)

  add_custom_target(fuzzers)
  foreach(parser Frame Path Config)
    string(TOLOWER fuzz-${parser} name)
    add_executable(${name} fuzzer.cc)
    target_compile_definitions(${name} PRIVATE TROUPE_FUZZED=Fuzz${parser})
    target_link_libraries(${name} PRIVATE troupe_parsers -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name})
  endforeach()
endif()
