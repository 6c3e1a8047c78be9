file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} troupe/v1/*.proto)
troupe_add_protos(troupe_proto FILES ${protos})
add_library(troupe::proto ALIAS troupe_proto)
