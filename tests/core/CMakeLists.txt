troupe_add_tests(core_test LINK troupe::testkit SANITIZED)
troupe_add_compile_check(Compile.mistakes troupe_core actor_mistakes)
troupe_add_compile_check(Compile.cost troupe_core actor_cost)
