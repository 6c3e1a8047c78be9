# Like the test kit, it exists where GoogleTest does.
find_package(GTest QUIET)
if(TARGET GTest::gmock)
  troupe_add_module(store_conformance
    PUBLIC troupe::persistence GTest::gmock
    PRIVATE absl::strings)
  set_target_properties(troupe_store_conformance PROPERTIES EXCLUDE_FROM_ALL ON)
  troupe_optimise_lightly(troupe_store_conformance)
endif()
