# How modules, generated messages and test programs are declared.

# troupe_add_module(NAME [PUBLIC libs...] [PRIVATE libs...])
# Makes troupe::NAME from include/ and src/ of the calling folder.
function(troupe_add_module name)
  cmake_parse_arguments(arg "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
  add_library(troupe_${name} STATIC ${sources})
  add_library(troupe::${name} ALIAS troupe_${name})
  target_compile_features(troupe_${name} PUBLIC cxx_std_20)
  # Private headers are included by their path from the root, as "core/src/worker.h".
  target_include_directories(troupe_${name} PUBLIC include PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(troupe_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# troupe_add_protos(TARGET FILES protos... [GRPC] [ROOT dir] [LINK proto_targets...])
# Makes a library of the messages in FILES or, with GRPC, of their services alone. FILES are
# relative to ROOT, by default the calling folder, and may import Troupe's own.
function(troupe_add_protos target)
  cmake_parse_arguments(arg "GRPC" "ROOT" "FILES;LINK" ${ARGN})
  if(NOT arg_ROOT)
    set(arg_ROOT ${CMAKE_CURRENT_SOURCE_DIR})
  endif()
  set(out ${CMAKE_CURRENT_BINARY_DIR}/${target}.gen)
  file(MAKE_DIRECTORY ${out})
  if(arg_GRPC)
    set(suffix grpc.pb)
    set(generator --grpc_out=${out} --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
    list(APPEND arg_LINK gRPC::grpc++)
  else()
    set(suffix pb)
    set(generator --cpp_out=${out})
  endif()
  add_library(${target} STATIC)
  foreach(file IN LISTS arg_FILES)
    string(REGEX REPLACE "proto$" ${suffix} stem ${out}/${file})
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc ${generator} -I ${arg_ROOT} -I ${troupe_SOURCE_DIR}/proto ${arg_ROOT}/${file}
      DEPENDS ${arg_ROOT}/${file}
      VERBATIM)
    target_sources(${target} PRIVATE ${stem}.cc ${stem}.h)
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC ${out})
  target_compile_options(${target} PRIVATE -w)
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf ${arg_LINK})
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
