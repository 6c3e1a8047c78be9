find_package(Boost 1.74 CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
# The target was renamed in release 0.8.
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

troupe_add_protos(troupe_gateway_grpc GRPC ROOT ${PROJECT_SOURCE_DIR}/proto
                  FILES troupe/v1/gateway.proto LINK troupe::proto)

troupe_add_module(node
  PUBLIC troupe::core troupe::remote troupe::cluster troupe::sharding troupe::proto
         troupe::persistence troupe::sqlite
  PRIVATE troupe::redis troupe::postgres
          troupe_gateway_grpc absl::cleanup absl::str_format absl::synchronization absl::time
          OpenSSL::SSL Boost::headers CLI11::CLI11 spdlog::spdlog yaml-cpp::yaml-cpp)
target_compile_definitions(troupe_node PRIVATE TROUPE_VERSION="${PROJECT_VERSION}")
include(dashboard/files.cmake)
# Its CMake package would also need a web server and curl, for parts that are not used.
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
target_link_libraries(troupe_node PRIVATE ${PROMETHEUS_CORE})

troupe_add_protos(troupe_demo_proto ROOT ${PROJECT_SOURCE_DIR}/proto FILES troupe/demo/demo.proto)
add_library(troupe_demo STATIC demo/demo_types.cc)
add_library(troupe::demo ALIAS troupe_demo)
target_include_directories(troupe_demo PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(troupe_demo PUBLIC troupe::node troupe_demo_proto)

add_executable(troupe demo/main.cc)
target_link_libraries(troupe PRIVATE troupe::demo)
# Sanitizers bring their own allocator.
if(NOT TROUPE_SANITIZE)
  find_package(mimalloc CONFIG REQUIRED)
  target_link_libraries(troupe PRIVATE mimalloc)
endif()
