#ifndef TROUPE_TESTKIT_TEST_NODE_H_
#define TROUPE_TESTKIT_TEST_NODE_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "troupe/cluster/cluster.h"
#include "troupe/cluster/services.h"
#include "troupe/core/system.h"
#include "troupe/persistence/journal.h"
#include "troupe/remote/remote.h"
#include "troupe/sharding/sharding.h"
#include "troupe/testkit/expect.h"

namespace troupe::testkit {

struct TestNodeOptions {
  SystemOptions system;
  RemoteOptions remote;
  ClusterOptions cluster;
  std::vector<EntityType> entities;
  std::vector<SingletonType> singletons;
  StoreConnector store;
};

// One run of a node in a TestCluster. It is destroyed when the node leaves or
// crashes. Thread-safe.
class TestNode {
 public:
  ~TestNode();

  int index() const { return index_; }
  const std::string& address() const { return remote_->address(); }
  const TestNodeOptions& options() const { return options_; }

  ActorSystem& system() { return system_; }
  Remote& remote() { return *remote_; }
  Cluster& cluster() { return *cluster_; }
  // Not for actors, which may outlive it.
  Sharding& sharding() { return *sharding_; }

  // An entity, reached through this node, which must declare its type.
  AnyRef Entity(std::string_view type, std::string_view id,
                Where where = Where::current()) const;
  template <class T>
  Ref<T> Entity(std::string_view type, std::string_view id,
                Where where = Where::current()) const {
    return Entity(type, id, where).As<T>();
  }

 private:
  friend class TestCluster;

  // Wires the node, short of Cluster::Start.
  TestNode(int index, TestNodeOptions options,
           std::unique_ptr<Transport> transport, Where where);

  const int index_;
  const TestNodeOptions options_;
  ActorSystem system_;
  std::optional<Journal> journal_;
  std::map<std::string, AnyEntities, std::less<>> entities_;
  std::unique_ptr<Remote> remote_;
  std::unique_ptr<Cluster> cluster_;
  std::unique_ptr<ClusterServices> services_;
  std::unique_ptr<Sharding> sharding_;
  bool paused_ = false;  // For the test's thread.
};

}  // namespace troupe::testkit

#endif  // TROUPE_TESTKIT_TEST_NODE_H_
