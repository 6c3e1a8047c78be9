# g++ 12 frees the temporaries of `co_await ref.Ask(Get{"text"})` twice, with no warning. The bad code
# is in the user's handler, so no library can mend it. Newer versions must pass a probe.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    try_run(probe_exit probe_built ${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_LIST_DIR}/coroutine_probe.cc
            CXX_STANDARD 20)
  endif()
  if(NOT probe_built OR NOT probe_exit EQUAL 0)
    message(FATAL_ERROR "g++ ${CMAKE_CXX_COMPILER_VERSION} miscompiles temporaries in co_await "
                        "expressions, which corrupts memory in ordinary handlers. Use clang 19 or "
                        "newer, as in: cmake --fresh -B build -DCMAKE_CXX_COMPILER=clang++-19")
  endif()
endif()
