troupe_add_protos(troupe_transport_service GRPC ROOT ${PROJECT_SOURCE_DIR}/proto
                  FILES troupe/v1/transport.proto LINK troupe::proto)
troupe_install(troupe_transport_service)
troupe_add_module(remote
  PUBLIC troupe::core troupe::proto
  PRIVATE troupe_transport_service absl::flat_hash_map absl::flat_hash_set absl::cleanup
          OpenSSL::Crypto)

add_subdirectory(client)
add_subdirectory(streams)
