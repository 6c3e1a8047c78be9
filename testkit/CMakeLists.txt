troupe_add_module(testkit PUBLIC troupe::core GTest::gmock)
if(NOT TROUPE_CORE_ONLY)
  add_subdirectory(cluster)
endif()
