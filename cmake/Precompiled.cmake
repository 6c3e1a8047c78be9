# Precompiled headers for Troupe's own targets. Reading other libraries' headers is two thirds of the
# time that a file takes to compile, so every target shares one of two: without GoogleTest, or with.

set(troupe_common_headers
    <algorithm> <array> <atomic> <chrono> <condition_variable> <coroutine> <deque> <filesystem>
    <functional> <map> <memory> <mutex> <optional> <random> <set> <span> <string> <string_view>
    <thread> <tuple> <utility> <variant> <vector>
    <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h>
    <absl/functional/any_invocable.h> <absl/status/status.h> <absl/status/statusor.h>
    <absl/strings/str_cat.h> <absl/strings/str_join.h> <absl/strings/str_split.h>
    <google/protobuf/generated_message_reflection.h> <google/protobuf/generated_message_util.h>
    <google/protobuf/message.h> <google/protobuf/wire_format.h>)

function(troupe_add_precompiled name)
  cmake_parse_arguments(arg "" "" "HEADERS;LINK" ${ARGN})
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_link_libraries(${name} PRIVATE absl::status protobuf::libprotobuf ${arg_LINK})
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_precompile_headers(${name} PRIVATE ${troupe_common_headers} ${arg_HEADERS})
  # The result names its checkout. So it stays out of ccache, which hashes this file in its place,
  # beside the headers themselves.
  set_target_properties(${name} PROPERTIES CXX_COMPILER_LAUNCHER "")
  file(CONFIGURE OUTPUT CMakeFiles/${name}.dir/cmake_pch.hxx.pch.sum CONTENT ${name})
endfunction()

# Gives them to every target declared in `folder` and below.
function(troupe_use_precompiled folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  list(FILTER targets EXCLUDE REGEX "^troupe_precompiled")
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    get_target_property(libraries ${target} LINK_LIBRARIES)
    # A project that embeds Troupe may compile programs and libraries differently.
    if(NOT (type MATCHES "STATIC_LIBRARY|OBJECT_LIBRARY" OR (type STREQUAL "EXECUTABLE" AND PROJECT_IS_TOP_LEVEL)))
      continue()
    elseif(libraries MATCHES "GTest::gmock")
      target_precompile_headers(${target} REUSE_FROM troupe_precompiled_tests)
    else()
      target_precompile_headers(${target} REUSE_FROM troupe_precompiled)
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS folders)
    troupe_use_precompiled(${child})
  endforeach()
endfunction()

troupe_add_precompiled(troupe_precompiled)
if(TARGET GTest::gmock)
  troupe_add_precompiled(troupe_precompiled_tests HEADERS <gmock/gmock.h> <gtest/gtest.h> LINK GTest::gmock)
endif()
troupe_use_precompiled(${PROJECT_SOURCE_DIR})
