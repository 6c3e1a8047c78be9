// How a cluster router's routees follow the nodes. For the cell's turn.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/src/cell.h"
#include "core/src/router.h"
#include "core/src/runtime.h"

namespace troupe::internal {
namespace {

bool Suits(const RouterNode& node, const ClusterRouting& limits) {
  return (limits.allow_local || !node.is_self) &&
         std::ranges::all_of(limits.roles, [&](const std::string& role) {
           return std::ranges::count(node.roles, role) > 0;
         });
}

}  // namespace

absl::Status Router::FollowNodes() {
  placed_on_ = cell_->runtime().node_roster().Get();
  std::vector<RouterNode> nodes = *placed_on_;
  std::erase_if(nodes,
                [&](const RouterNode& node) { return !Suits(node, limits_); });
  if (options_.is_pool()) return PlacePool(nodes);
  PlaceGroup(nodes);
  return absl::OkStatus();
}

// The choice depends on the nodes alone, so routers on all of them agree.
void Router::PlaceGroup(const std::vector<RouterNode>& nodes) {
  ActorSystem& system = *cell_->System();
  std::erase_if(routees_, [](const Routee& old) { return !old.node.empty(); });
  int room = limits_.max_routees;
  for (const std::string& path : options_.paths) {
    for (const RouterNode& node : nodes) {
      if (room-- <= 0) break;
      std::string uri =
          absl::StrCat("troupe://", system.name(), "@", node.address, path);
      Routee& routee = routees_.emplace_back(AtPath(node.is_self ? path : uri));
      routee.node = node.address;
      routee.ring_name = std::move(uri);
    }
  }
  ResolvePaths();
  Publish();
}

// A routee stays where it is for as long as the limits allow.
absl::Status Router::PlacePool(const std::vector<RouterNode>& nodes) {
  std::map<std::string, int> counts;
  for (const RouterNode& node : nodes) counts[node.address] = 0;
  int total = 0;
  RemoveIf([&](const Routee& routee) {
    if (!routee.is_child) return false;
    const auto count = counts.find(routee.node);
    if (count == counts.end() || count->second >= limits_.max_per_node ||
        total >= limits_.max_routees) {
      return true;
    }
    ++count->second;
    ++total;
    return false;
  });

  // The node with the fewest comes first, and among equals the oldest.
  std::set<std::pair<int, size_t>> open;
  for (size_t i = 0; i < nodes.size(); ++i)
    open.emplace(counts[nodes[i].address], i);
  absl::Status status;
  while (status.ok() && total++ < limits_.max_routees && !open.empty() &&
         open.begin()->first < limits_.max_per_node) {
    const auto [count, index] = open.extract(open.begin()).value();
    open.emplace(count + 1, index);
    const RouterNode& node = nodes[index];
    status = SpawnRoutee(node.is_self ? "" : node.address);
    if (status.ok()) routees_.back().node = node.address;
  }
  Publish();
  return status;
}

}  // namespace troupe::internal
