#ifndef TROUPE_NODE_SRC_CLI_LIBRARY_LOGS_H_
#define TROUPE_NODE_SRC_CLI_LIBRARY_LOGS_H_

#include "troupe/core/log.h"

namespace troupe::node {

// Sends to `sink` what gRPC and Protobuf would print for themselves, for the
// rest of the process's life. Only the first call counts.
void CaptureLibraryLogs(const LogSink& sink);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_LIBRARY_LOGS_H_
