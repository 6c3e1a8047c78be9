#ifndef TROUPE_CORE_SRC_ROUTEE_TABLE_H_
#define TROUPE_CORE_SRC_ROUTEE_TABLE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "troupe/core/ref.h"
#include "troupe/core/router_options.h"

namespace troupe::internal {

class Cell;

struct Routee {
  AnyRef ref;
  bool is_child = false;
  bool is_remote = false;
  bool is_path = false;
  // The actor itself, where `ref` is a selection or a stand-in.
  AnyRef resolved;
  // For a cluster router: the address of its node, and a name that is the same
  // wherever the router runs.
  std::string node;
  std::string ring_name;

  bool NeedsResolving() const {
    return is_path && (!resolved || resolved.recipient()->Finished());
  }
  // Where a message goes now.
  const AnyRef& target() const;
};

// A router's routees at one moment. Immutable.
class RouteeTable {
 public:
  RouteeTable() = default;
  RouteeTable(std::vector<Routee> routees, const RouterOptions& options);

  bool empty() const { return routees_.empty(); }
  bool only_children() const { return !children_.empty(); }
  std::vector<AnyRef> Targets() const;

  // How much mail waits for the first routee that is a child, if any is.
  size_t DepthOfFirstChild() const;

  // These need a table that is not empty.
  const Routee& InTurn(uint32_t turn) const { return routees_[IndexOf(turn)]; }
  // A shorter way, for a table with only children.
  Cell& ChildInTurn(uint32_t turn) const { return *children_[IndexOf(turn)]; }
  const Routee& ForKey(std::string_view key) const;
  // Ties are broken in turn.
  const Routee& LeastLoaded(uint32_t turn) const;

 private:
  struct Point {
    uint64_t hash;
    size_t routee;
  };

  // `turn % size_`, by the fraction's digits: a division takes twice as long.
  size_t IndexOf(uint32_t turn) const {
    return static_cast<__uint128_t>(reciprocal_ * turn) * size_ >> 64;
  }

  uint64_t size_ = 0;
  uint64_t reciprocal_ = 0;  // 2^64 / size_, rounded up.
  std::vector<Cell*> children_;
  std::vector<Routee> routees_;
  std::vector<Point> ring_;  // Sorted. Only for kConsistentHash.
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_ROUTEE_TABLE_H_
