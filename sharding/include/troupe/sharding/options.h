#ifndef TROUPE_SHARDING_OPTIONS_H_
#define TROUPE_SHARDING_OPTIONS_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "troupe/core/time.h"
#include "troupe/sharding/allocation.h"

namespace troupe {

inline constexpr int kMaxShards = 32768;
inline constexpr size_t kMaxEntityIdBytes = 1024;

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
  // longer. Its in-memory state is lost.
  Duration passivate_after = kForever;
  // Above this many on a node, the least recently used are stopped likewise.
  // Zero is no limit.
  size_t max_entities = 0;
  // How many messages may wait on this node for shards that are moving or have
  // no home. Further ones become dead letters.
  size_t buffer_limit = 100'000;

  // Shards move once two nodes differ by more than this many.
  int rebalance_threshold = 1;
  // How many shards move at once. More finish sooner, but each pauses longer.
  int max_moves = 32;

  // Empty means BalanceShards. Give it on every node that may be the oldest.
  AllocationStrategy allocate;
  // Empty means HashEntityId.
  ShardFunction shard_of;
};

// Says what is wrong with a type's name or options, naming the field. A name is
// 1 to 128 ASCII letters, digits, '-', '_' and '.', and starts with no '.'.
absl::Status CheckEntityType(std::string_view name,
                             const EntityOptions& options);

// An id is 1 to kMaxEntityIdBytes bytes of UTF-8.
absl::Status CheckEntityId(std::string_view id);

}  // namespace troupe

#endif  // TROUPE_SHARDING_OPTIONS_H_
