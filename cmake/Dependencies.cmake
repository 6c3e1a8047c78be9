# Libraries that several modules use. A module finds its own others.
find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
# Protobuf ships a package file from release 22 on; older ones rely on CMake's module.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
find_package(gRPC CONFIG REQUIRED)
