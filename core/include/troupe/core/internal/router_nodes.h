// How a cluster tells an actor system where cluster routers may put routees.
#ifndef TROUPE_CORE_INTERNAL_ROUTER_NODES_H_
#define TROUPE_CORE_INTERNAL_ROUTER_NODES_H_

#include <string>
#include <vector>

namespace troupe {

class ActorSystem;

// Cluster routers pass over a member that states this fact.
inline constexpr char kHostsNoRoutees[] = "hosts no routees";

struct RouterNode {
  bool operator==(const RouterNode&) const = default;

  std::string address;
  std::vector<std::string> roles;
  bool is_self = false;
};

// `nodes` are oldest first. Until the first call, a spawn of a cluster router
// fails. Thread-safe, and does not wait for the routers.
void SetRouterNodes(ActorSystem& system, std::vector<RouterNode> nodes);

}  // namespace troupe

#endif  // TROUPE_CORE_INTERNAL_ROUTER_NODES_H_
