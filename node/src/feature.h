// What a feature adds to the daemon: YAML keys, a part of the running node, and
// commands. Each has a file in features/.
#ifndef TROUPE_NODE_SRC_FEATURE_H_
#define TROUPE_NODE_SRC_FEATURE_H_

#include <memory>
#include <vector>

#include "node/src/cli/command.h"
#include "node/src/config/definition.h"
#include "node/src/part.h"

namespace troupe::node {

// Holds no state. Keys are bound to a Section<T>() of the argument.
class Feature {
 public:
  virtual ~Feature() = default;

  // At the top of the file.
  virtual Keys TopKeys(Config&, const Types&) const { return {}; }
  // Under `node`, `gateway` and each `router`.
  virtual Keys NodeKeys(Config&) const { return {}; }
  virtual Keys GatewayKeys(Config&) const { return {}; }
  virtual Keys RouterKeys(RouterConfig&, Scope) const { return {}; }

  // A rule over several sections, checked last. Its path starts at the top.
  virtual Verdict Check(const Config&, const Types&) const { return {}; }

  // Null if this node needs none.
  virtual std::unique_ptr<Part> MakePart(NodeHost&) const { return nullptr; }

  virtual std::vector<Command> Commands() const { return {}; }
};

std::unique_ptr<Feature> TelemetryFeature();
std::unique_ptr<Feature> SecurityFeature();
std::unique_ptr<Feature> JournalFeature();
std::unique_ptr<Feature> PubSubFeature();
std::unique_ptr<Feature> ReplicatedDataFeature();
std::unique_ptr<Feature> SingletonsFeature();
std::unique_ptr<Feature> ClusterRoutersFeature();
std::unique_ptr<Feature> ClientsFeature();
std::unique_ptr<Feature> NewProjectFeature();

// Those above, in that order, in which their parts start.
const std::vector<std::unique_ptr<Feature>>& AllFeatures();

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_FEATURE_H_
