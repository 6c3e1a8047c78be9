// The commands that belong to no feature.
#ifndef TROUPE_NODE_SRC_CLI_COMMANDS_H_
#define TROUPE_NODE_SRC_CLI_COMMANDS_H_

#include <vector>

#include "node/src/cli/command.h"

namespace troupe::node {

std::vector<Command> ServeCommands();
Command UpCommand();
Command WaitCommand();
std::vector<Command> SendCommands();
Command LoadCommand();
std::vector<Command> ClusterCommands();

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_COMMANDS_H_
