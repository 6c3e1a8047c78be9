#ifndef TROUPE_NODE_SRC_CLI_INSPECT_COMMANDS_H_
#define TROUPE_NODE_SRC_CLI_INSPECT_COMMANDS_H_

#include <vector>

#include "node/src/cli/command.h"

namespace troupe::node {

// actors, types, locate, dead-letters and top.
std::vector<Command> InspectCommands();

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_INSPECT_COMMANDS_H_
