# What `cmake --install` and `cpack` give: the daemon, the libraries and their CMake package.
include(CMakePackageConfigHelpers)

# Builds all that is installed, and no test.
get_property(libraries GLOBAL PROPERTY TROUPE_INSTALLED)
add_custom_target(installable)
add_dependencies(installable ${libraries})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/troupe)
get_property(export_sets GLOBAL PROPERTY TROUPE_EXPORT_SETS)
list(REMOVE_DUPLICATES export_sets)
foreach(set IN LISTS export_sets)
  install(EXPORT troupe-${set} NAMESPACE troupe:: DESTINATION ${package_dir})
endforeach()
configure_package_config_file(cmake/troupe-config.cmake.in troupe-config.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(troupe-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/troupe-config.cmake ${PROJECT_BINARY_DIR}/troupe-config-version.cmake
              cmake/CheckCompiler.cmake cmake/coroutine_probe.cc cmake/Dependencies.cmake cmake/Functions.cmake
        DESTINATION ${package_dir})
install(FILES README.md CHANGELOG.md TYPE DOC)
# Only known kinds of file: a checkout may also hold its user's keys, tokens and data.
install(DIRECTORY docs deploy examples proto TYPE DOC FILES_MATCHING
        REGEX "\\.(md|png|svg|schema\\.json|cc|out|proto|py|service|yaml)$|/(CMakeLists\\.txt|Dockerfile)$"
        PATTERN tls EXCLUDE PATTERN data EXCLUDE)
if(TROUPE_CORE_ONLY)
  return()
endif()
add_dependencies(installable troupe)
install(TARGETS troupe)
install(DIRECTORY proto/troupe TYPE INCLUDE)
# The installed daemon still finds libraries that are under a prefix of their own.
set_target_properties(troupe PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Troupe project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
# The daemon needs only shared libraries. The rest is for building against Troupe.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
string(JOIN ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS
       clang-19 cmake curl make pkg-config libabsl-dev libprotobuf-dev protobuf-compiler libgrpc++-dev
       protobuf-compiler-grpc libssl-dev libyaml-cpp-dev libspdlog-dev libmimalloc-dev prometheus-cpp-dev
       libsqlite3-dev libhiredis-dev libpq-dev libgtest-dev libgmock-dev)
include(CPack)
