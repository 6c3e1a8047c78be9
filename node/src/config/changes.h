#ifndef TROUPE_NODE_SRC_CONFIG_CHANGES_H_
#define TROUPE_NODE_SRC_CONFIG_CHANGES_H_

#include <string>
#include <vector>

#include "troupe/node/config.h"

namespace troupe::node {

// A line for each way in which `next` differs from `running`. If one is more
// than a reload can do, the error is "KEY: cause". Both must pass CheckConfig.
absl::StatusOr<std::vector<std::string>> ListChanges(Config running,
                                                     Config next,
                                                     const Types& types);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CONFIG_CHANGES_H_
