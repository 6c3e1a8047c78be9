#ifndef TROUPE_NODE_SRC_CLI_LOG_H_
#define TROUPE_NODE_SRC_CLI_LOG_H_

#include "troupe/node/config.h"

namespace troupe::node {

// The daemon's log, on standard error. It filters nothing: the node does that.
// It also takes over the logs of gRPC and Protobuf, for the whole process.
LogSink StandardErrorLog(const Config& config);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_LOG_H_
