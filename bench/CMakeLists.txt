find_package(mimalloc CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(troupe-bench ${sources})
target_include_directories(troupe-bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(troupe-bench PRIVATE mimalloc troupe::core)
