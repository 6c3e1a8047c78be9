// The `cluster` section of a router.
#include "node/src/feature.h"
#include "troupe/core/internal/router_nodes.h"

namespace troupe::node {
namespace {

Binding DefineClusterRouting(ClusterRouting* c) {
  return Section({{"roles", "Only nodes with all of these get routees.",
                   TextList(&c->roles, CheckName)},
                  {"max_routees", "The most routees on all nodes together.",
                   Integer(&c->max_routees, 1, kMostRoutees).Live()},
                  {"max_per_node", "The most routees of a pool on one node.",
                   Integer(&c->max_per_node, 1, kMostRoutees).Live()},
                  {"allow_local", "Whether the router's own node gets routees.",
                   Flag(&c->allow_local)}});
}

class NoRoutees final : public Part {
  absl::Status AdjustCluster(ClusterOptions& options) override {
    options.facts[kHostsNoRoutees] = "true";
    return {};
  }
};

class ClusterRouters final : public Feature {
  Keys RouterKeys(RouterConfig& router, Scope) const override {
    return {{"cluster",
             "Spreads the routees over the members: `paths` on each, or else "
             "a pool of `type`.",
             Optional(&router.options.cluster, DefineClusterRouting)}};
  }

  std::unique_ptr<Part> MakePart(NodeHost& host) const override {
    return host.config().seed_only ? std::make_unique<NoRoutees>() : nullptr;
  }
};

}  // namespace

std::unique_ptr<Feature> ClusterRoutersFeature() {
  return std::make_unique<ClusterRouters>();
}

}  // namespace troupe::node
