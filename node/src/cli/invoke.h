#ifndef TROUPE_NODE_SRC_CLI_INVOKE_H_
#define TROUPE_NODE_SRC_CLI_INVOKE_H_

#include "node/src/cli/call.h"

namespace troupe::node {

// Makes a call that a feature has added to the gateway: see Extensions.
absl::Status Invoke(Client& client, const google::protobuf::Message& request,
                    google::protobuf::Message& response,
                    Duration timeout = kPatience);

// Connects first. It prints any error, and gives the exit code.
int Invoke(const Arguments& arguments, const google::protobuf::Message& request,
           google::protobuf::Message& response);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_INVOKE_H_
