# The libraries that Troupe links, for its own build and for its installed package.
# With TROUPE_CORE_ONLY, only those of troupe::core and troupe::streams.
find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
# The test kits exist where GoogleTest does.
if(NOT TARGET GTest::gmock)
  find_package(GTest QUIET)
endif()
if(TROUPE_CORE_ONLY)
  return()
endif()

# Protobuf ships a package file from release 22 on; older ones rely on CMake's module.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
find_package(gRPC CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)

find_package(SQLite3 3.36 REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

find_package(mimalloc CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
# The target was renamed in release 0.8.
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp INTERFACE IMPORTED)
  target_link_libraries(yaml-cpp::yaml-cpp INTERFACE yaml-cpp)
endif()
# Its CMake package would also need a web server and curl, for parts that are not used.
if(NOT TARGET prometheus-cpp::core)
  find_library(TROUPE_PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
  add_library(prometheus-cpp::core UNKNOWN IMPORTED)
  set_target_properties(prometheus-cpp::core PROPERTIES IMPORTED_LOCATION ${TROUPE_PROMETHEUS_CORE})
endif()

# For Functions.cmake, which may be called where these targets are out of sight.
get_target_property(troupe_protoc protobuf::protoc LOCATION)
set_property(GLOBAL PROPERTY TROUPE_PROTOC ${troupe_protoc})
get_target_property(troupe_protoc gRPC::grpc_cpp_plugin LOCATION)
set_property(GLOBAL PROPERTY TROUPE_GRPC_PLUGIN ${troupe_protoc})
unset(troupe_protoc)
