# The functions that users of Troupe get.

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
  get_property(protoc GLOBAL PROPERTY TROUPE_PROTOC)
  get_property(troupe_protos GLOBAL PROPERTY TROUPE_PROTO_DIR)
  if(arg_GRPC)
    get_property(plugin GLOBAL PROPERTY TROUPE_GRPC_PLUGIN)
    set(suffix grpc.pb)
    set(generator --grpc_out=${out} --plugin=protoc-gen-grpc=${plugin})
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
      COMMAND ${protoc} ${generator} -I ${arg_ROOT} -I ${troupe_protos} ${arg_ROOT}/${file}
      DEPENDS ${arg_ROOT}/${file}
      VERBATIM)
    target_sources(${target} PRIVATE ${stem}.cc ${stem}.h)
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
  target_compile_options(${target} PRIVATE -w)
  if(NOT target STREQUAL "troupe_proto")
    target_link_libraries(${target} PUBLIC troupe::proto ${arg_LINK})
  endif()
endfunction()

# troupe_add_daemon(NAME SOURCES files... [PROTOS protos...] [LINK libs...])
# Makes the program NAME, whose main calls troupe::NodeMain. The messages in PROTOS go into the
# library NAME_protos, which tests can link too.
function(troupe_add_daemon name)
  cmake_parse_arguments(arg "" "" "SOURCES;PROTOS;LINK" ${ARGN})
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES)
    message(FATAL_ERROR "Write troupe_add_daemon(${name} SOURCES FILE... [PROTOS FILE...] [LINK LIBRARY...])")
  endif()
  add_executable(${name} ${arg_SOURCES})
  # The allocator must come before the C library.
  target_link_libraries(${name} PRIVATE troupe::allocator troupe::node ${arg_LINK})
  if(arg_PROTOS)
    troupe_add_protos(${name}_protos FILES ${arg_PROTOS})
    target_link_libraries(${name} PRIVATE ${name}_protos)
  endif()
endfunction()
