#ifndef TROUPE_NODE_SRC_GATEWAY_REFLECTION_H_
#define TROUPE_NODE_SRC_GATEWAY_REFLECTION_H_

#include <memory>

namespace grpc {
class Service;
}  // namespace grpc

namespace troupe::node {

// gRPC's reflection service, in its versions v1 and v1alpha. It lists the
// gateway and the health service, and describes any message of the program. It
// must outlive the server.
std::shared_ptr<grpc::Service> MakeReflectionService();

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_REFLECTION_H_
