# Builds this folder's page into troupe::node.
set(folder ${CMAKE_CURRENT_LIST_DIR})
file(GLOB files CONFIGURE_DEPENDS ${folder}/*.html ${folder}/*.css ${folder}/*.js ${folder}/*.svg)
add_custom_command(
  OUTPUT dashboard_files.cc
  COMMAND ${CMAKE_COMMAND} -DOUT=dashboard_files.cc "-DFILES=${files}" -P ${folder}/embed.cmake
  DEPENDS ${files} ${folder}/embed.cmake
  VERBATIM)
target_sources(troupe_node PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/dashboard_files.cc)
