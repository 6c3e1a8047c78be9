cmake_minimum_required(VERSION 3.22)
project(troupe VERSION 0.1.0 LANGUAGES C CXX)

option(TROUPE_BUILD_TESTS "Build tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
set(TROUPE_SANITIZE "" CACHE STRING "Value for -fsanitize=, or empty")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# A module uses only those above it.
add_subdirectory(proto)
add_subdirectory(core)
add_subdirectory(remote)
add_subdirectory(cluster)
add_subdirectory(sharding)
add_subdirectory(node)

# A project that embeds Troupe gets the test kit too, and builds it only if it links it.
if(NOT TARGET GTest::gmock)
  find_package(GTest QUIET)
endif()
if(TARGET GTest::gmock)
  add_subdirectory(testkit EXCLUDE_FROM_ALL)
endif()

if(TROUPE_BUILD_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  include(GoogleTest)
  add_custom_target(sanitized_tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
