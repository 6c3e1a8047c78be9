// Turns a configuration that has passed CheckConfig into the modules' options.
#ifndef TROUPE_NODE_SRC_DEPLOYER_H_
#define TROUPE_NODE_SRC_DEPLOYER_H_

#include <vector>

#include "troupe/node/node.h"

namespace troupe::node {

// Includes the deployment of each entry of `actors`.
SystemOptions ToSystemOptions(const Config& config, const Types& types,
                              LogSink log);

std::vector<EntityType> ToEntityTypes(const Config& config, const Types& types,
                                      Node& node);

// Starts the entries of `actors`.
absl::Status SpawnActors(const Config& config, Node& node);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_DEPLOYER_H_
