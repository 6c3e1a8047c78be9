#ifndef TROUPE_NODE_SRC_GATEWAY_GRPC_SERVICE_H_
#define TROUPE_NODE_SRC_GATEWAY_GRPC_SERVICE_H_

#include <functional>
#include <memory>

#include "node/src/gateway/node_gateway.h"

namespace grpc {
class ServerCompletionQueue;
class Service;
}  // namespace grpc

namespace troupe::node {

// For GrpcOptions.
struct GrpcService {
  std::shared_ptr<grpc::Service> service;
  std::function<void(grpc::ServerCompletionQueue&)> on_serving;
  std::function<void()> on_stopping;
};

// The service troupe.v1.Gateway. Both it and `gateway` must outlive the server.
GrpcService MakeGrpcService(NodeGateway& gateway);

// The service grpc.health.v1.Health, likewise.
std::shared_ptr<grpc::Service> MakeHealthService(const Gateway& gateway);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_GRPC_SERVICE_H_
