troupe_add_protos(example_chat_proto FILES chat.proto)
add_executable(example_chat chat.cc)
target_link_libraries(example_chat PRIVATE troupe::node example_chat_proto)
