#ifndef TROUPE_CORE_SRC_NODE_ROSTER_H_
#define TROUPE_CORE_SRC_NODE_ROSTER_H_

#include <memory>
#include <set>
#include <vector>

#include "troupe/core/internal/router_nodes.h"
#include "troupe/core/mutex.h"

namespace troupe::internal {

class Router;

// The nodes that cluster routers choose from, and the routers that follow
// them. Thread-safe.
class NodeRoster {
 public:
  using Nodes = std::shared_ptr<const std::vector<RouterNode>>;

  void Set(std::vector<RouterNode> nodes);
  // Null if the system is in no cluster.
  Nodes Get();

  // A follower reviews its routees after each change.
  void Follow(Router* router);
  void Unfollow(Router* router);

 private:
  Mutex mutex_;
  Nodes nodes_ ABSL_GUARDED_BY(mutex_);
  std::set<Router*> followers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_NODE_ROSTER_H_
