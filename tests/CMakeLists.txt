find_package(Python3 REQUIRED COMPONENTS Interpreter)

# troupe_add_compile_check(NAME MODULE CHECK)
# A test that runs one check of common/compile_check.py, with the headers of a module.
function(troupe_add_compile_check name module check)
  add_test(NAME ${name}
           COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tests/common/compile_check.py ${check}
                   ${CMAKE_CXX_COMPILER} -std=c++20
                   "-I$<JOIN:$<TARGET_PROPERTY:${module},INCLUDE_DIRECTORIES>,;-I>"
           COMMAND_EXPAND_LISTS)
  set_tests_properties(${name} PROPERTIES LABELS plain)
endfunction()

troupe_add_folders()
