#ifndef TROUPE_CLUSTER_SRC_DATA_DOTS_H_
#define TROUPE_CLUSTER_SRC_DATA_DOTS_H_

#include <compare>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace troupe::data {

// Random, and never zero. Names one writer: a node, for as long as it is sure
// that the others have not given it up.
using ReplicaId = uint64_t;

// Names one entry that a replica wrote.
struct Dot {
  ReplicaId replica = 0;
  uint64_t counter = 0;

  friend auto operator<=>(const Dot&, const Dot&) = default;
  template <class H>
  friend H AbslHashValue(H state, const Dot& dot) {
    return H::combine(std::move(state), dot.replica, dot.counter);
  }
};

struct DotRange {
  ReplicaId replica;
  uint64_t first;
  uint64_t last;
};

// Dots, kept as runs: one for each replica if it has no gaps.
class DotSet {
 public:
  void Add(Dot dot) { Add({dot.replica, dot.counter, dot.counter}); }
  void Add(DotRange range);
  bool Contains(Dot dot) const;
  bool empty() const { return runs_.empty(); }
  // Sorted.
  std::vector<DotRange> Ranges() const;

  friend bool operator==(const DotSet&, const DotSet&) = default;

 private:
  std::map<Dot, uint64_t> runs_;  // From the first dot to the last counter.
};

}  // namespace troupe::data

#endif  // TROUPE_CLUSTER_SRC_DATA_DOTS_H_
