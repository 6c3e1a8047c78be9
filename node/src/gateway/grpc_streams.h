// The gateway's streaming calls. Each blocks its thread until the stream ends.
#ifndef TROUPE_NODE_SRC_GATEWAY_GRPC_STREAMS_H_
#define TROUPE_NODE_SRC_GATEWAY_GRPC_STREAMS_H_

#include "node/src/gateway/node_gateway.h"
#include "troupe/v1/gateway.grpc.pb.h"

namespace troupe::node {

void ServeSession(NodeGateway& gateway, grpc::ServerContext& context,
                  grpc::ServerReaderWriter<v1::Answers, v1::Calls>& stream);

absl::Status ServeSubscription(NodeGateway& gateway,
                               grpc::ServerContext& context,
                               const v1::SubscribeRequest& request,
                               grpc::ServerWriter<v1::Publication>& stream);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_GRPC_STREAMS_H_
