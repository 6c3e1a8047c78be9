# Like the test kit, it exists where GoogleTest does.
if(TARGET GTest::gmock)
  troupe_add_module(store_conformance
    PUBLIC troupe::persistence GTest::gmock
    PRIVATE absl::strings)
  troupe_optimise_lightly(troupe_store_conformance)
endif()
