troupe_add_tests(core_test LINK troupe::testkit SANITIZED)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(includes $<TARGET_PROPERTY:troupe_core,INCLUDE_DIRECTORIES>)
foreach(check mistakes cost)
  add_test(NAME Compile.${check}
           COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/compile/check.py ${check}
                   ${CMAKE_CXX_COMPILER} -std=c++20 "-I$<JOIN:${includes},;-I>"
           COMMAND_EXPAND_LISTS)
  set_tests_properties(Compile.${check} PROPERTIES LABELS plain)
endforeach()
set_tests_properties(Compile.cost PROPERTIES RUN_SERIAL TRUE)
