troupe_add_protos(troupe_gateway_grpc GRPC ROOT ${PROJECT_SOURCE_DIR}/proto
                  FILES troupe/v1/gateway.proto LINK troupe::proto)
troupe_install(troupe_gateway_grpc)
troupe_add_module(client
  PUBLIC troupe::core troupe::remote
  PRIVATE troupe_gateway_grpc absl::flat_hash_map absl::synchronization)
