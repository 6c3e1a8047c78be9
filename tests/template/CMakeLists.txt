# The project that `troupe new` writes, built in place. scripts/check-package builds it outside.
set(folder ${PROJECT_SOURCE_DIR}/node/template)
troupe_add_protos(template_protos ROOT ${folder} FILES bank.proto)
troupe_add_daemon(template_daemon SOURCES ${folder}/main.cc LINK template_protos)
troupe_add_tests(template_test SOURCES ${folder}/account_test.cc LINK template_protos troupe::sqlite troupe::testkit)
