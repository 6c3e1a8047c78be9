# The manual's own checks, as docs/development.md describes them. Debian's Python has the Markdown parser.
function(add_docs_test name)
  add_test(NAME Docs.${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/check.py ${ARGN}
           COMMAND_EXPAND_LISTS)
  set_tests_properties(Docs.${name} PROPERTIES LABELS plain)
endfunction()

add_docs_test(pages pages ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

file(GLOB scripts CONFIGURE_DEPENDS shell/*.sh)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  # That one builds a project, and scripts/check-package runs it.
  if(NOT name STREQUAL "package")
    add_docs_test(shell.${name} shell ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${name})
  endif()
endforeach()

# Stands for a user's program: its include path is the one that the samples get.
troupe_add_protos(docs_protos FILES samples.proto)
add_library(docs_user INTERFACE)
target_link_libraries(docs_user INTERFACE troupe::node troupe::client troupe::remote_streams troupe::testkit_cluster
                                          troupe::store_conformance troupe_demo_proto docs_protos)
set(includes $<TARGET_PROPERTY:docs_user,INTERFACE_INCLUDE_DIRECTORIES>)
file(GLOB sources CONFIGURE_DEPENDS cpp/*.cc)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_docs_test(cpp.${name} cpp ${name} ${CMAKE_CXX_COMPILER} -std=c++20 "-I$<JOIN:${includes},$<SEMICOLON>-I>")
endforeach()
