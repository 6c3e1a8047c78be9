# These two are only headers, which the package does not need.
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)

set(health ROOT ${PROJECT_SOURCE_DIR}/proto FILES grpc/health/v1/health.proto)
troupe_add_protos(troupe_health_proto ${health})
troupe_add_protos(troupe_health_grpc GRPC ${health} LINK troupe_health_proto)
troupe_install(troupe_health_proto)
troupe_install(troupe_health_grpc)

troupe_add_module(node
  PUBLIC troupe::core troupe::remote troupe::cluster troupe::sharding troupe::proto
         troupe::persistence troupe::sqlite
  PRIVATE troupe::client troupe::redis troupe::postgres troupe_health_grpc
          troupe_gateway_grpc absl::cleanup absl::str_format absl::synchronization absl::time
          OpenSSL::SSL spdlog::spdlog yaml-cpp::yaml-cpp prometheus-cpp::core
          $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:CLI11::CLI11>)
target_compile_definitions(troupe_node PRIVATE TROUPE_VERSION="${PROJECT_VERSION}")

# Defines `function` of src/embedded_files.h, with the files that match the other arguments.
function(troupe_embed function)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  add_custom_command(
    OUTPUT ${function}.cc
    COMMAND ${CMAKE_COMMAND} -DNAME=${function} "-DFILES=${files}" -P ${script}
    DEPENDS ${files} ${script}
    VERBATIM)
  target_sources(troupe_node PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${function}.cc)
endfunction()
troupe_embed(DashboardFiles dashboard/*.html dashboard/*.css dashboard/*.js dashboard/*.svg)
troupe_embed(TemplateFiles template/*)

# What daemons allocate with. Sanitizers bring their own.
add_library(troupe_allocator INTERFACE)
add_library(troupe::allocator ALIAS troupe_allocator)
if(NOT TROUPE_SANITIZE AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_link_libraries(troupe_allocator INTERFACE mimalloc)
endif()
troupe_install(troupe_allocator)

troupe_add_protos(troupe_demo_proto ROOT ${PROJECT_SOURCE_DIR}/proto FILES troupe/demo/demo.proto)
add_library(troupe_demo STATIC demo/demo_types.cc)
add_library(troupe::demo ALIAS troupe_demo)
target_include_directories(troupe_demo PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(troupe_demo PUBLIC troupe::node troupe_demo_proto)

troupe_add_daemon(troupe SOURCES demo/main.cc LINK troupe::demo)
