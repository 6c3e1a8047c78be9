// The gateway's streaming calls.
#ifndef TROUPE_NODE_SRC_GATEWAY_GRPC_STREAMS_H_
#define TROUPE_NODE_SRC_GATEWAY_GRPC_STREAMS_H_

#include "node/src/gateway/grpc_call.h"

namespace troupe::node {

// Serves the method Session until the server stops.
void ServeSessions(const Serving& serving);

// Blocks until the stream ends.
absl::Status ServeSubscription(NodeGateway& gateway,
                               grpc::ServerContext& context,
                               const v1::SubscribeRequest& request,
                               grpc::ServerWriter<v1::Publication>& stream);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_GRPC_STREAMS_H_
