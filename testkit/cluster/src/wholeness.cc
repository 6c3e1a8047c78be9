#include "testkit/cluster/src/wholeness.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "troupe/cluster/internal/voter_count.h"

namespace troupe::testkit {
namespace {

std::string WhyNotIn(const View& view, TestNode& node) {
  const ClusterState state = node.cluster().state();
  if (state.phase != NodePhase::kUp) {
    return absl::StrCat(node.address(), " is ",
                        std::string(ToString(state.phase)), ": ", state.reason);
  }
  if (*state.view != view) return node.address() + " has another view";
  if (!state.unreachable.empty())
    return node.address() + " cannot reach every member";
  return "";
}

bool HasItsVoters(const View& view) {
  const size_t members = view.members.size();
  return view.voters.size() == VoterCount(members) &&
         std::ranges::all_of(view.voters, [&](const Voter& voter) {
           return view.FindNode(voter.node) != nullptr;
         });
}

// Whether each shard is on a host, and the default strategy, if it is in use,
// would move none. The members of `view` are exactly `nodes`.
bool IsSpread(const std::string& type, const View& view,
              const std::vector<TestNode*>& nodes) {
  std::vector<const Member*> hosts;
  TestNode* oldest = nullptr;
  for (const Member& member : view.members) {
    TestNode* node =
        *std::ranges::find(nodes, member.address, &TestNode::address);
    const EntityOptions* options = FindType(*node, type);
    if (options == nullptr || options->proxy_only) continue;
    if (!options->role.empty() && !member.HasRole(options->role)) continue;
    hosts.push_back(&member);
    if (oldest == nullptr) oldest = node;
  }
  if (hosts.empty()) return true;

  const EntityOptions& options = *FindType(*oldest, type);
  const auto shards = oldest->sharding().ListShards(type).Wait();
  if (!shards.ok() || std::ssize(*shards) != options.shards) return false;
  std::vector<int> homes;
  for (const ShardInfo& shard : *shards) {
    const auto host = std::ranges::find(hosts, shard.node, &Member::address);
    if (host == hosts.end()) return false;
    homes.push_back(host - hosts.begin());
  }
  if (options.allocate) return true;
  std::vector<int> balanced = homes;
  BalanceShards({hosts, balanced, options.rebalance_threshold});
  return balanced == homes;
}

}  // namespace

std::string WhyNotWhole(const std::vector<TestNode*>& nodes) {
  if (nodes.empty()) return "no node runs";
  const std::shared_ptr<const View> view = nodes[0]->cluster().state().view;
  std::set<std::string> types;
  for (TestNode* node : nodes) {
    if (std::string why = WhyNotIn(*view, *node); !why.empty()) return why;
    for (const EntityType& type : node->options().entities)
      types.insert(type.name);
  }
  for (const Member& member : view->members) {
    if (std::ranges::count(nodes, member.address, &TestNode::address) == 0)
      return member.address + " has stopped, and is still a member";
  }
  if (!HasItsVoters(*view)) return "the voters are yet to change";
  for (const std::string& type : types) {
    if (!IsSpread(type, *view, nodes))
      return "the shards of " + type + " are not spread";
  }
  return "";
}

const EntityOptions* FindType(const TestNode& node, std::string_view type) {
  const std::vector<EntityType>& types = node.options().entities;
  const auto found = std::ranges::find(types, type, &EntityType::name);
  return found == types.end() ? nullptr : &found->options;
}

}  // namespace troupe::testkit
