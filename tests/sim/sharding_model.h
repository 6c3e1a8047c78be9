// The production sharding protocol in the simulator, over modelled gates and
// entities. Each shard has one entity, which counts numbered messages.
#ifndef TROUPE_TESTS_SIM_SHARDING_MODEL_H_
#define TROUPE_TESTS_SIM_SHARDING_MODEL_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tests/sim/plugin.h"
#include "troupe/sharding/options.h"

namespace troupe::sim {

class ShardingProcess;

struct ShardingModelOptions {
  EntityOptions entities = {.shards = 8, .buffer_limit = 40, .max_moves = 3};
  // Runs a singleton, with one shard, in place of an entity type.
  bool singleton = false;
  // If set, a process declares its type up to this long after it starts, and
  // then again at such intervals, as it would on adding others.
  Duration declare_within = Duration::zero();
  // Whether a lost message, or a lost count, fails the run.
  bool lossless = false;
  // Each process sends a message about this often, and more during moves. Zero
  // sends none.
  Duration send_every = std::chrono::milliseconds(200);
  // One handler in 50 takes up to this long.
  Duration slow_handler = std::chrono::milliseconds(400);
  // Whether what entities send counts as asks, which a stalled move answers
  // with a hush.
  bool entities_ask = true;
  // Whether they await each other so busily that a drain ends only in a hush.
  bool drains_need_a_hush = false;
  // How many entities each shard is said to hold.
  size_t shard_size = 1;
  // Adjusts a node as it starts.
  std::function<void(const std::string& address, ClusterOptions&,
                     EntityOptions&)>
      configure;
};

// What truly happened to one shard, whatever the nodes believe.
struct ShardHistory {
  std::vector<ShardingProcess*> holders;
  std::map<int, uint64_t> last_handled;  // By sender.
  uint64_t handled = 0;
  uint64_t starts = 0;
  uint64_t running = 0;  // The start whose first handler came last.
  uint64_t call_offs = 0;
  uint64_t narrowings = 0;  // Of a gate, on any node.
};

class ShardingModel : public Plugin {
 public:
  explicit ShardingModel(ShardingModelOptions options);

  std::unique_ptr<Process> Start(Environment& environment,
                                 ClusterOptions& options) override;
  // No two nodes hold one shard under a lease.
  absl::Status Check() override;
  void Calm() override { calm = true; }
  // Every shard has one home, which every node routes to; the homes are
  // balanced, or a singleton is on the oldest host; the protocol is silent;
  // and, if lossless, all is accounted for.
  absl::Status CheckSettled() override;

  // Whether every shard has one home, which every node routes to.
  absl::Status CheckRouted() const;
  // Whether any node has a gate that is open only to entities.
  bool Hushed() const;
  // How many shards each address holds.
  std::map<std::string, int> Loads() const;

  // The rest is shared with the processes.
  ShardingModelOptions options;
  std::vector<ShardHistory> shards;
  std::set<int> contested;  // Shards with several holders.
  std::map<int, ShardingProcess*> processes;
  int started = 0;
  bool calm = false;
  // The last host has left at some time, taking the counts with it.
  bool emptied = false;
  uint64_t sent = 0;
  uint64_t handled = 0;
  uint64_t dead_letters = 0;  // Past the buffer limit, or with nowhere to go.
  uint64_t packets = 0;
  // The most gates that one node has had closed after they had been open.
  int most_closed = 0;
};

}  // namespace troupe::sim

#endif  // TROUPE_TESTS_SIM_SHARDING_MODEL_H_
