#ifndef TROUPE_TESTKIT_TEST_CLUSTER_H_
#define TROUPE_TESTKIT_TEST_CLUSTER_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "troupe/persistence/sqlite.h"
#include "troupe/remote/memory_transport.h"
#include "troupe/testkit/eventually.h"
#include "troupe/testkit/expect.h"
#include "troupe/testkit/probe.h"
#include "troupe/testkit/temp_dir.h"
#include "troupe/testkit/test_node.h"

namespace troupe::testkit {

struct TestClusterOptions {
  int nodes = 3;
  std::vector<EntityType> entities;
  std::vector<SingletonType> singletons;
  // What the nodes' journals share.
  StoreConnector store = MemoryStore();
  // Of each node's clock, by its number: see ClusterOptions::clock_rate.
  std::vector<double> clock_rates;

  // These two run at each start of a node, restarts included. The first changes
  // its options, which arrive with seeds, a data directory and the above.
  std::function<void(int index, TestNodeOptions&)> configure;
  // Runs before the node joins: spawn actors and add listeners here.
  std::function<void(TestNode&)> set_up;
};

// Real nodes in one process, on real time, over a network with faults. Nodes
// are numbered from 0. For the test's thread only. A call that cannot be
// carried out fails the test and ends it, and the nodes' logs are then printed.
//
//   TestCluster cluster({.entities = {{"cart", Props::Of<Cart>()}}});
//   cluster.Crash(cluster.HomeOf("cart", "alice"));
//   cluster.AwaitWhole();
//   Await(cluster.AnyNode().Entity<Cart>("cart", "alice").Ask(GetItems()));
class TestCluster {
 public:
  // Starts the nodes, and waits until they are whole.
  explicit TestCluster(TestClusterOptions options = {},
                       Where where = Where::current());
  ~TestCluster();

  // How many nodes there have been, running or not.
  int size() const { return static_cast<int>(nodes_.size()); }
  // A node that runs, which it may do paused.
  TestNode& node(int index, Where where = Where::current());
  // The first that runs and is not paused.
  TestNode& AnyNode(Where where = Where::current());
  // The node that holds an entity's shard. Ask while the cluster is whole.
  int HomeOf(std::string_view type, std::string_view id,
             Where where = Where::current());

  // Waits until the members are exactly the nodes that run, all up and in
  // reach, with their voters chosen and their shards spread.
  void AwaitWhole(Duration within = kPatience, Where where = Where::current());

  // Starts a new node and gives its number. It does not wait for the join.
  int Add(Where where = Where::current());
  // Hands the node's shards over and stops it. Waits for both.
  void Leave(int index, Where where = Where::current());
  // Stops the node with no word to the others. What it has not sent is lost.
  void Crash(int index, Where where = Where::current());
  // Starts it again with its address and data directory, after a crash if it
  // still runs. It does not wait for the join.
  void Restart(int index, Where where = Where::current());

  // Holds the node's actors and all its traffic, while its clock goes on. An
  // actor that is running finishes its turn.
  void Pause(int index, Where where = Where::current());
  void Resume(int index, Where where = Where::current());

  // Cuts every link between `side` and the other nodes that there are now.
  void Partition(const std::vector<int>& side, Where where = Where::current());
  // Cuts every link between the two groups. The rest still reach both.
  void Partition(const std::vector<int>& one, const std::vector<int>& other,
                 Where where = Where::current());
  // Holds traffic in one direction. Neither node can dial the other.
  void Cut(int from, int to, Where where = Where::current());
  // Ends every cut and partition, but no pause, delay or loss.
  void Heal();
  // Breaks the connections between the two, and loses what is in them.
  void Disconnect(int one, int other, Where where = Where::current());
  // How long each batch of messages or packets takes from now on.
  void SetDelay(Duration delay);
  // Loses, repeats and reorders the packets of membership and sharding.
  void SetControlFaults(const ControlFaults& faults,
                        Where where = Where::current());

  // "TIME ADDRESS SOURCE: TEXT" for each record of every node, and each fault.
  std::vector<std::string> Logs() const;

 private:
  class Log;

  std::string AddressOf(int index, Where where) const;
  void Start(int index, Where where);
  std::vector<TestNode*> Running() const;

  const TestClusterOptions options_;
  const TempDir folder_;  // Holds the data directories.
  const std::shared_ptr<Log> log_;
  MemoryNetwork network_;
  std::vector<std::unique_ptr<TestNode>> nodes_;  // Null where stopped.
};

}  // namespace troupe::testkit

#endif  // TROUPE_TESTKIT_TEST_CLUSTER_H_
