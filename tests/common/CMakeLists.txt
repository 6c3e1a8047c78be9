add_library(troupe_faulty_store STATIC faulty_store.cc)
troupe_optimise_lightly(troupe_faulty_store)
target_include_directories(troupe_faulty_store PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(troupe_faulty_store PUBLIC troupe::persistence troupe::testkit GTest::gmock)
