#ifndef TROUPE_NODE_SRC_CLI_SERVE_H_
#define TROUPE_NODE_SRC_CLI_SERVE_H_

#include "node/src/cli/command.h"
#include "node/src/config/load.h"

namespace troupe::node {

// For a command that uses Command::kFiles. An error is bad input.
absl::StatusOr<ConfigFile> LoadFiles(const Arguments& arguments);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_SERVE_H_
