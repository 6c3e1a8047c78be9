troupe_add_tests(services_daemon_test LINK troupe_harness example_chat_proto)
target_compile_definitions(services_daemon_test PRIVATE
  TROUPE_CHAT="$<TARGET_FILE:example_chat>"
  TROUPE_CHAT_YAML="${PROJECT_SOURCE_DIR}/examples/chat/chat.yaml")
add_dependencies(services_daemon_test example_chat)
