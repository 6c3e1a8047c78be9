#ifndef TROUPE_SHARDING_OPTIONS_H_
#define TROUPE_SHARDING_OPTIONS_H_

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "troupe/core/time.h"
#include "troupe/sharding/allocation.h"

namespace troupe {

inline constexpr int kMaxShards = 32768;
inline constexpr size_t kMaxEntityIdBytes = 1024;
inline constexpr Duration kPersistentPassivateAfter = std::chrono::minutes(2);

// How one entity type is spread and run.
struct EntityOptions {
  // The units that move between nodes: about ten for each node that the cluster
  // will ever have. A node whose count differs from the members' cannot join.
  int shards = 256;
  // Only nodes with this role host the entities. Others just route to them.
  std::string role;
  // This node only routes, whatever its roles.
  bool proxy_only = false;

  // Stops an entity that has had no message for this long, or up to a quarter
  // longer. Its in-memory state is lost. If unset, persistent entities stop
  // after kPersistentPassivateAfter, and others never do.
  std::optional<Duration> passivate_after;
  // Above this many on a node, the least recently used are stopped likewise.
  // Zero is no limit.
  size_t max_entities = 0;
  // How many messages may wait on this node for shards that are moving or have
  // no home. Further ones become dead letters.
  size_t buffer_limit = 100'000;

  // Shards move once two nodes differ by more than this many.
  int rebalance_threshold = 1;
  // How many shards move at once, by default an eighth of them and at least 32.
  // Fewer do if they hold many entities, so that each pauses only briefly.
  std::optional<int> max_moves;

  // Notes in the journal which entities run, and starts them again after a
  // move, a crash or a restart of the whole cluster, until they passivate
  // themselves. It rules out `passivate_after` and `max_entities`.
  bool remember_entities = false;
  // The type's name in the journal, so that a renamed type keeps its history.
  // Empty means its own name.
  std::string stored_as;

  // Empty means BalanceShards. Give it on every node that may be the oldest.
  AllocationStrategy allocate;
  // Empty means HashEntityId.
  ShardFunction shard_of;
};

// How a singleton is placed. The fields mean what they do in EntityOptions.
struct SingletonOptions {
  std::string role;
  bool proxy_only = false;
  size_t buffer_limit = 100'000;
  std::string stored_as;
};

// Says what is wrong with a type's name or options, naming the field. A name is
// 1 to 128 ASCII letters, digits, '-', '_' and '.', and starts with no '.'.
absl::Status CheckEntityType(std::string_view name,
                             const EntityOptions& options);

absl::Status CheckSingleton(std::string_view name,
                            const SingletonOptions& options);

// An id is 1 to kMaxEntityIdBytes bytes of UTF-8.
absl::Status CheckEntityId(std::string_view id);

}  // namespace troupe

#endif  // TROUPE_SHARDING_OPTIONS_H_
