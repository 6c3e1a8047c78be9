#ifndef TROUPE_NODE_SRC_GATEWAY_GRPC_SERVICE_H_
#define TROUPE_NODE_SRC_GATEWAY_GRPC_SERVICE_H_

#include <memory>

#include "node/src/gateway/gateway.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace troupe::node {

// The service troupe.v1.Gateway. Both it and `gateway` must outlive the server.
std::shared_ptr<grpc::Service> MakeGrpcService(Gateway& gateway);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_GRPC_SERVICE_H_
