troupe_add_tests(deploy_test LINK troupe_trial yaml-cpp SERIAL)
target_compile_definitions(deploy_test PRIVATE TROUPE_DEPLOY="${PROJECT_SOURCE_DIR}/deploy")
