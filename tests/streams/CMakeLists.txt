troupe_add_tests(streams_test LINK troupe::streams troupe::testkit SANITIZED)
troupe_add_folders()

find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(includes $<TARGET_PROPERTY:troupe_streams,INCLUDE_DIRECTORIES>)
foreach(check mistakes cost)
  add_test(NAME CompileStreams.${check}
           COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/compile/check.py ${check}
                   ${CMAKE_CXX_COMPILER} -std=c++20 "-I$<JOIN:${includes},;-I>"
           COMMAND_EXPAND_LISTS)
  set_tests_properties(CompileStreams.${check} PROPERTIES LABELS plain)
endforeach()
set_tests_properties(CompileStreams.cost PROPERTIES RUN_SERIAL TRUE)
