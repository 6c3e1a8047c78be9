#include "troupe/testkit/test_node.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "troupe/core/internal/pause.h"

namespace troupe::testkit {

TestNode::TestNode(int index, TestNodeOptions options,
                   std::unique_ptr<Transport> transport, Where where)
    : index_(index), options_(std::move(options)), system_(options_.system) {
  const auto require = [&](auto made) {
    if (!made.ok()) {
      FailTest(absl::StrCat("Node ", index,
                            " cannot start: ", made.status().message()),
               where);
    }
    return *std::move(made);
  };
  journal_ = require(Journal::Open(system_, options_.store));
  remote_ =
      require(Remote::Start(system_, std::move(transport), options_.remote));
  cluster_ = require(Cluster::Create(system_, *remote_, options_.cluster));
  services_ = ClusterServices::Start(system_, *remote_, *cluster_);
  sharding_ = require(Sharding::Create(system_, *remote_, *cluster_,
                                       options_.entities, options_.singletons));
  for (const EntityType& type : options_.entities)
    entities_.emplace(type.name, sharding_->Of(type.name));
}

TestNode::~TestNode() {
  cluster_->Stop();
  SetPaused(system_, false);
  remote_->Stop(Duration::zero());
  sharding_.reset();
  services_.reset();
  // Actors may use the cluster and the remote until they have stopped.
  system_.Shutdown(kForever).IgnoreError();
}

AnyRef TestNode::Entity(std::string_view type, std::string_view id,
                        Where where) const {
  const auto found = entities_.find(type);
  if (found == entities_.end()) {
    FailTest(absl::StrCat(address(), " has no entity type ", std::string(type)),
             where);
  }
  return found->second.Get(id);
}

}  // namespace troupe::testkit
