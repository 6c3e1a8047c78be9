troupe_add_protos(ledger_proto FILES ledger.proto)
troupe_add_tests(persistence_test SANITIZED
  SOURCES ledger.cc event_sourced_test.cc faults_test.cc history_test.cc
  LINK troupe::sqlite troupe::testkit troupe_faulty_store ledger_proto SQLite::SQLite3)
target_compile_definitions(persistence_test PRIVATE TROUPE_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
add_subdirectory(node)
