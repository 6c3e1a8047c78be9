#ifndef TROUPE_NODE_SRC_GATEWAY_GRPC_SENDS_H_
#define TROUPE_NODE_SRC_GATEWAY_GRPC_SENDS_H_

#include "node/src/gateway/grpc_call.h"

namespace troupe::node {

// Serves the methods Ask and Tell until the server stops.
void ServeSends(const Serving& serving);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_GRPC_SENDS_H_
