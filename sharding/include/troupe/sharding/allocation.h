// Where shards go, and which shard an entity belongs to.
#ifndef TROUPE_SHARDING_ALLOCATION_H_
#define TROUPE_SHARDING_ALLOCATION_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "troupe/cluster/view.h"

namespace troupe {

// Gives a number for an entity id; modulo the shard count, that is its shard.
// It must be thread-safe, and give the same on every node and in every release.
// If it throws, messages for that id fail with InvalidArgument.
using ShardFunction = std::function<uint64_t(std::string_view id)>;

// The default ShardFunction: XXH3, 64 bits, with no seed.
uint64_t HashEntityId(std::string_view id);

inline constexpr int kNoHome = -1;

// The placement of one entity type's shards, for a strategy to change.
struct Allocation {
  // The members that are up and host the type, oldest first. Never empty.
  std::span<const Member* const> nodes;
  // For each shard, an index into `nodes`, or kNoHome if it is new or its
  // owner is leaving or gone.
  std::span<int> homes;
  int rebalance_threshold = 1;
};

// Runs on the oldest member whenever `nodes` changes, and must neither block
// nor throw. Shards then move to the homes that it sets. Any that it leaves
// without a valid home are placed by FillHomes().
using AllocationStrategy = std::function<void(const Allocation&)>;

// Gives each shard that has no valid home to the node with the fewest, among
// those with the newest version.
void FillHomes(const Allocation& allocation);

// The default strategy. After FillHomes(), it moves shards from the fullest
// nodes to the emptiest until they differ by at most the threshold, but never
// to a node with an older version.
void BalanceShards(const Allocation& allocation);

}  // namespace troupe

#endif  // TROUPE_SHARDING_ALLOCATION_H_
