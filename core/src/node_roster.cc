#include "core/src/node_roster.h"

#include <utility>

#include "core/src/router.h"
#include "core/src/runtime.h"

namespace troupe {

void SetRouterNodes(ActorSystem& system, std::vector<RouterNode> nodes) {
  system.runtime().node_roster().Set(std::move(nodes));
}

namespace internal {

void NodeRoster::Set(std::vector<RouterNode> nodes) {
  Lock lock(mutex_);
  if (nodes_ && *nodes_ == nodes) return;
  nodes_ = std::make_shared<const std::vector<RouterNode>>(std::move(nodes));
  for (Router* router : followers_) router->RequestReview();
}

NodeRoster::Nodes NodeRoster::Get() {
  Lock lock(mutex_);
  return nodes_;
}

void NodeRoster::Follow(Router* router) {
  Lock lock(mutex_);
  followers_.insert(router);
}

void NodeRoster::Unfollow(Router* router) {
  Lock lock(mutex_);
  followers_.erase(router);
}

}  // namespace internal
}  // namespace troupe
