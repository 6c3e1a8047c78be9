#ifndef TROUPE_CLUSTER_SRC_ROUTER_FEED_H_
#define TROUPE_CLUSTER_SRC_ROUTER_FEED_H_

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "troupe/cluster/listener.h"
#include "troupe/core/internal/router_nodes.h"

namespace troupe::membership {

// Keeps a system's cluster routers told of the members that are up, in reach
// and willing to host.
class RouterFeed final : public ClusterListener {
 public:
  explicit RouterFeed(ActorSystem& system) : system_(system) { Publish(); }

  void OnView(const std::shared_ptr<const View>& view, MemberId self) override {
    view_ = view;
    self_ = self;
    Publish();
  }
  void OnUnreachable(const std::vector<MemberId>& members) override {
    unreachable_ = members;
    Publish();
  }
  void OnDropped() override {
    view_ = std::make_shared<const View>();
    unreachable_.clear();
    Publish();
  }

 private:
  void Publish() {
    std::vector<RouterNode> nodes;
    for (const Member& member : view_->members) {
      if (member.status == MemberStatus::kUp &&
          !member.facts.contains(kHostsNoRoutees) &&
          !std::ranges::binary_search(unreachable_, member.id)) {
        nodes.push_back({member.address, member.roles, member.id == self_});
      }
    }
    SetRouterNodes(system_, std::move(nodes));
  }

  ActorSystem& system_;
  std::shared_ptr<const View> view_ = std::make_shared<const View>();
  MemberId self_;
  std::vector<MemberId> unreachable_;
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_ROUTER_FEED_H_
