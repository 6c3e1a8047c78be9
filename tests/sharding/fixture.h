// Several real nodes in one process, and an entity that notices loss, disorder
// and a second copy of itself.
#ifndef TROUPE_TESTS_SHARDING_FIXTURE_H_
#define TROUPE_TESTS_SHARDING_FIXTURE_H_

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tally.pb.h"
#include "tests/common/common.h"
#include "tests/common/faulty_store.h"
#include "troupe/cluster/cluster.h"
#include "troupe/core/mutex.h"
#include "troupe/persistence/journal.h"
#include "troupe/remote/memory_transport.h"
#include "troupe/remote/remote.h"
#include "troupe/sharding/entity.h"
#include "troupe/sharding/sharding.h"

namespace troupe::test::sharding {

// Sees the entities of every node.
class Observer {
 public:
  void OnStarted(const std::string& id);
  void OnEnded(const std::string& id);
  int Starts(const std::string& id);
  int Live();

  std::atomic<int> duplicates = 0;  // Starts while another instance lived.
  std::atomic<int> bumps = 0;
  std::atomic<int> blocked = 0;
  std::atomic<bool> latch_open = false;

 private:
  Mutex mutex_;
  std::map<std::string, int> starts_ ABSL_GUARDED_BY(mutex_);
  std::multiset<std::string> live_ ABSL_GUARDED_BY(mutex_);
};

// Runs in the handler of an entity on the sender's node.
struct Chore {
  std::function<void(const AnyRef& self)> run;
};

class Tallier : public CarriedEntity<Tally> {
 public:
  using Accepts =
      Messages<Bump, Read, Relay, Block, Fill, StashBumps, Retire, Chore>;

  // The id "broken" cannot start, and "padded" starts with padding.
  Tallier(Observer* observer, std::string node);
  ~Tallier() override { observer_.OnEnded(id_); }

  void On(const Bump& bump);
  Tally On(const Read&);
  Task<absl::Status> On(Relay relay);
  Task<> On(const Block& block);
  void On(const Fill& fill) { state().set_padding(fill.padding()); }
  void On(const StashBumps&) { stashing_ = true; }
  void On(const Retire& retire) { retire.abruptly() ? Stop() : Passivate(); }
  void On(const Chore& chore) { chore.run(Self()); }

 private:
  Observer& observer_;
  const std::string node_;
  const std::string id_ = id();
  bool stashing_ = false;
};

Bump Numbered(uint32_t sender, uint64_t number);
// Adds it to the count, and notes if it is out of order.
void Count(const Bump& bump, Tally& tally);

// Members are destroyed from the last, after the cluster has stopped.
struct TestNode {
  ~TestNode() {
    if (cluster) cluster->Stop();
  }

  Ref<Tallier> Get(std::string_view id) const {
    return sharding->Of<Tallier>("tally").Get(id);
  }
  // Fails the test if the ask does.
  Tally Read(std::string_view id) const;

  std::string address;
  std::optional<Journal> journal;
  std::unique_ptr<ActorSystem> system;
  std::unique_ptr<Remote> remote;
  std::unique_ptr<Cluster> cluster;
  std::unique_ptr<Sharding> sharding;
};

class ShardingTest : public testing::Test {
 protected:
  ~ShardingTest() override { observer_.latch_open = true; }

  // Starts a node with the options below. It joins those that run, if any.
  TestNode& Launch(int index);
  // Launches nodes 0 to count - 1, and waits until they share the shards.
  void Form(int count);
  void Leave(int index);
  void Crash(int index) { nodes_.erase(index); }
  TestNode& node(int index) { return *nodes_.at(index); }

  // How many shards each address holds.
  std::map<std::string, int> Loads();
  // Waits until every shard is on one of `hosts` nodes, evenly.
  void AwaitBalance(size_t hosts);
  // An id that lives on that node now.
  std::string IdOn(int index);

  EntityOptions entity_options_ = {.shards = 12};
  // These two are given the node's address.
  std::function<Props(const std::string&)> props_ =
      [this](const std::string& address) {
        return Props::Of<Tallier>(&observer_, address);
      };
  std::function<std::vector<SingletonType>(const std::string&)> singletons_;
  StoreConnector store_;  // With none, the nodes have no journal.
  Faults faults_;         // Of that store.
  ClusterOptions cluster_options_;
  RemoteOptions remote_options_;
  Observer observer_;
  MemoryNetwork network_;
  std::map<int, std::unique_ptr<TestNode>> nodes_;
};

}  // namespace troupe::test::sharding

#endif  // TROUPE_TESTS_SHARDING_FIXTURE_H_
