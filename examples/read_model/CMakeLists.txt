add_executable(example_read_model read_model.cc)
target_link_libraries(example_read_model PRIVATE troupe::streams troupe::sqlite troupe_demo_proto)
