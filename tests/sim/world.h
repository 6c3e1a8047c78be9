#ifndef TROUPE_TESTS_SIM_WORLD_H_
#define TROUPE_TESTS_SIM_WORLD_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/status/status.h"
#include "tests/sim/history.h"
#include "tests/sim/network.h"
#include "tests/sim/plugin.h"
#include "troupe/cluster/options.h"
#include "troupe/cluster/state.h"
#include "troupe/core/time.h"

namespace troupe::v1 {
class ClusterPacket;
}

namespace troupe::sim {

class Node;

struct WorldOptions {
  Plugin* plugin = nullptr;  // Must outlive the world.
  // Nodes 0 to seeds - 1 are every node's seeds.
  int seeds = 3;
  // As in ChaosOptions.
  bool lease_wait = true;
  bool check_leases = true;
};

// Nodes that run the production state machines on one thread, in simulated
// time, as decided by one seed. Safety is checked at every step. After the
// first failure, which status() keeps, time stands still.
class World {
 public:
  explicit World(uint64_t seed, WorldOptions options = {});
  ~World();

  // Where node number `index` first listens.
  static std::string AddressOf(int index);

  // Nodes are numbered from 0, and exist from their first use.
  Node& node(int index);
  int size() const { return static_cast<int>(nodes_.size()); }
  // Starts nodes 0 to count - 1, and runs until they are whole.
  [[nodiscard]] bool Form(int count);

  Network& network() { return network_; }
  // Cuts every link between `side` and the other nodes.
  void Partition(const std::vector<int>& side);

  Duration now() const { return now_; }
  void After(Duration delay, std::function<void()> action);
  void RunFor(Duration duration);
  // Whether `done` came true within `limit`, with no failure. It is polled
  // every simulated 10 ms.
  [[nodiscard]] bool RunUntil(const std::function<bool()>& done,
                              Duration limit);
  [[nodiscard]] bool RunUntilWhole(Duration limit);

  // Whether the members are exactly the running nodes, all up and reachable, in
  // one view with the right voters.
  bool IsWhole() const;
  const History& history() const { return history_; }
  const View& view() const { return history_.latest(); }
  const absl::Status& status() const { return status_; }
  // The status, and a line for each node.
  std::string Describe() const;

  Random& random() { return random_; }
  void Fail(std::string_view why);
  // Traces go to standard error while TROUPE_SIM_SEED is set.
  bool tracing() const { return tracing_; }
  void Trace(std::string_view who, std::string_view text) const;

  // If set, sees each membership packet as it is sent.
  std::function<void(int from, int to, const v1::ClusterPacket&)> tap;

 private:
  friend class Node;

  struct Entry {
    Duration at;
    uint64_t order;
    uint32_t slot;

    bool operator<(const Entry& other) const {
      return at != other.at ? at > other.at : order > other.order;
    }
  };
  struct Event;

  // The result is to be filled in at once.
  Event& Schedule(Duration at);
  void Check(const absl::Status& status);
  // The number of the node that has `address`, or -1.
  int Locate(const std::string& address) const;

  const WorldOptions options_;
  const bool tracing_;
  Random random_;
  Network network_{random_};
  History history_;
  absl::Status status_;
  Duration now_{};
  uint64_t scheduled_ = 0;
  std::vector<Entry> agenda_;  // A heap.
  std::vector<std::unique_ptr<Event>> events_;
  std::vector<uint32_t> free_slots_;
  std::unordered_map<std::string, int> listening_;
  std::vector<std::unique_ptr<Node>> nodes_;
};

}  // namespace troupe::sim

#endif  // TROUPE_TESTS_SIM_WORLD_H_
