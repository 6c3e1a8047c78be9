# How modules and test programs are declared.

# troupe_add_module(NAME [PUBLIC libs...] [PRIVATE libs...])
# Makes troupe::NAME from include/ and src/ of the calling folder.
function(troupe_add_module name)
  cmake_parse_arguments(arg "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
  add_library(troupe_${name} STATIC ${sources})
  add_library(troupe::${name} ALIAS troupe_${name})
  target_compile_features(troupe_${name} PUBLIC cxx_std_20)
  # Private headers are included by their path from the root, as "core/src/worker.h".
  target_include_directories(troupe_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                            PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(troupe_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  troupe_install(troupe_${name} include/)
endfunction()

# troupe_install(TARGET [HEADER_FOLDER])
# Puts troupe_NAME into the package as troupe::NAME. The sets are those that troupe-config.cmake loads.
function(troupe_install target)
  if(NOT PROJECT_IS_TOP_LEVEL)
    return()
  endif()
  string(REGEX REPLACE "^troupe_" "" name ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  if(name MATCHES "^(core|streams)$")
    set(set core)
  elseif(name STREQUAL "testkit")
    set(set tests-core)
  elseif(name MATCHES "^(testkit_cluster|store_conformance)$")
    set(set tests-node)
  else()
    set(set node)
  endif()
  set_property(GLOBAL APPEND PROPERTY TROUPE_EXPORT_SETS ${set})
  set_property(GLOBAL APPEND PROPERTY TROUPE_INSTALLED ${target})
  install(TARGETS ${target} EXPORT troupe-${set} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY ${ARGN} TYPE INCLUDE FILES_MATCHING PATTERN "*.h")
endfunction()

# For test code, which then compiles sooner.
function(troupe_optimise_lightly target)
  if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O2")
    target_compile_options(${target} PRIVATE -O1)
  endif()
endfunction()

# troupe_add_tests(NAME LINK libs... [SOURCES files...] [SANITIZED] [SERIAL])
# Makes one GoogleTest program, by default from every .cc file in the calling folder.
# SANITIZED ones also run under the asan and tsan presets. SERIAL ones get the machine to themselves.
function(troupe_add_tests name)
  cmake_parse_arguments(arg "SANITIZED;SERIAL" "" "LINK;SOURCES" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS *.cc)
  endif()
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  troupe_optimise_lightly(${name})
  target_link_libraries(${name} PRIVATE ${arg_LINK} GTest::gmock GTest::gtest_main)
  set(label plain)
  if(arg_SANITIZED)
    set(label sanitized)
    add_dependencies(sanitized_tests ${name})
  endif()
  gtest_discover_tests(${name} DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES LABELS ${label} RUN_SERIAL ${arg_SERIAL})
endfunction()

# Adds every folder of the calling one that has a CMakeLists.txt.
function(troupe_add_folders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
