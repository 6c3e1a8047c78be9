// Turns a configuration that has passed CheckConfig into the modules' options.
#ifndef TROUPE_NODE_SRC_DEPLOYER_H_
#define TROUPE_NODE_SRC_DEPLOYER_H_

#include <map>
#include <string>
#include <vector>

#include "node/src/part.h"

namespace troupe::node {

// Includes the deployment of each entry of `actors`.
std::map<std::string, ActorOverrides> ToDeployments(const Config& config,
                                                    const Types& types);

SystemOptions ToSystemOptions(const Config& config, const Types& types,
                              LogSink log);

ActorOverrides ToOverrides(const Deployment& deployment, const Types& types);

// The recipe for an actor that has a type, with its deployment applied.
Props ToProps(const ActorConfig& actor, NodeHost& host);

struct Sharded {
  std::vector<EntityType> entities;
  std::vector<SingletonType> singletons;
};

// Those that `next` has and `running` lacks.
Sharded NewSharded(const Config& running, const Config& next, NodeHost& host);

// Starts an entry of `actors`, unless the node hosts nothing.
absl::Status SpawnActor(const std::string& name, const ActorConfig& actor,
                        NodeHost& host);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_DEPLOYER_H_
