// For commands that call a running node. Each function that returns an int has
// printed any error, and gives the exit code.
#ifndef TROUPE_NODE_SRC_CLI_CALL_H_
#define TROUPE_NODE_SRC_CLI_CALL_H_

#include <memory>
#include <string>

#include "google/protobuf/message.h"
#include "node/src/cli/client.h"
#include "node/src/cli/command.h"

namespace troupe::node {

// A node ends every call by itself well before this. It is for one that has
// stopped answering.
inline constexpr Duration kPatience = std::chrono::seconds(40);

// The options of a command that uses Command::kNode.
Options ConnectionOptions();

// From --node, $TROUPE_NODE, the node in a TARGET, or else the default.
absl::StatusOr<HostPort> NodeToCall(const Arguments& arguments);

// Prints nothing. An InvalidArgument is the user's mistake.
absl::StatusOr<std::unique_ptr<Client>> TryConnect(const Arguments& arguments);

int Connect(const Arguments& arguments, std::unique_ptr<Client>& client);

// Connects, and makes one call of gateway.proto.
int Call(const Arguments& arguments, const std::string& name,
         const google::protobuf::Message& request,
         google::protobuf::Message& response);

// Prints `response` with --json, and otherwise `table` and any note.
int Show(const Arguments& arguments, const google::protobuf::Message& response,
         Table table, const std::string& note = "");

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_CALL_H_
