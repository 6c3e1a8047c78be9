// What the commands that send messages share.
#ifndef TROUPE_NODE_SRC_CLI_SEND_H_
#define TROUPE_NODE_SRC_CLI_SEND_H_

#include "node/src/cli/command.h"
#include "troupe/v1/gateway.pb.h"

namespace troupe::node {

// TARGET and TYPE, and then `more`.
Options MessageOptions(Options more);
Option TimeoutOption();

// From TARGET, TYPE, JSON, --timeout, --key and --traceparent.
v1::SendRequest ToRequest(const Arguments& arguments);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_SEND_H_
