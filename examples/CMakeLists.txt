# Each example must print what its .out file holds.
foreach(name accumulator batches login)
  add_executable(example_${name} ${name}.cc)
  target_link_libraries(example_${name} PRIVATE troupe::core)
  add_test(NAME Example.${name}
           COMMAND bash -o pipefail -c [["$0" | diff "$1" -]]
                   $<TARGET_FILE:example_${name}> ${CMAKE_CURRENT_SOURCE_DIR}/${name}.out)
  set_tests_properties(Example.${name} PROPERTIES LABELS sanitized)
  add_dependencies(sanitized_tests example_${name})
endforeach()

troupe_add_folders()
