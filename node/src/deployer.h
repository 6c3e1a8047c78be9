// Turns a configuration that has passed CheckConfig into the modules' options.
#ifndef TROUPE_NODE_SRC_DEPLOYER_H_
#define TROUPE_NODE_SRC_DEPLOYER_H_

#include <string>

#include "node/src/part.h"

namespace troupe::node {

// Includes the deployment of each entry of `actors`.
SystemOptions ToSystemOptions(const Config& config, const Types& types,
                              LogSink log);

ActorOverrides ToOverrides(const Deployment& deployment, const Types& types);

// The recipe for an actor that has a type, with its deployment applied.
Props ToProps(const ActorConfig& actor, NodeHost& host);

EntityType ToEntityType(const std::string& name, const EntityConfig& entity,
                        NodeHost& host);

// Starts the entries of `actors`.
absl::Status SpawnActors(const Config& config, Node& node);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_DEPLOYER_H_
