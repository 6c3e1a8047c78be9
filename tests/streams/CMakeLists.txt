troupe_add_tests(streams_test LINK troupe::streams troupe::testkit SANITIZED)
troupe_add_compile_check(CompileStreams.mistakes troupe_streams stream_mistakes)
troupe_add_compile_check(CompileStreams.cost troupe_streams stream_cost)
troupe_add_folders()
