#ifndef TROUPE_CLUSTER_SRC_DATA_HISTORY_H_
#define TROUPE_CLUSTER_SRC_DATA_HISTORY_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "cluster/src/data/dots.h"

namespace troupe::data {

// For each replica, how many batches of its updates have been applied.
using Versions = std::map<ReplicaId, uint64_t>;

struct Step {
  ReplicaId replica;
  uint64_t from;
  uint64_t to;
};

// Which batches a node has applied, and which dots the latest of them touched.
// That lets it send a peer only what the peer lacks.
class History {
 public:
  // It remembers about `capacity` ranges and steps.
  explicit History(size_t capacity) : capacity_(capacity) {}

  // Grows with each Add.
  uint64_t stamp() const { return stamp_; }
  uint64_t VersionOf(ReplicaId replica) const;
  // Those that have changed since `stamp`.
  Versions Since(uint64_t stamp) const;

  void Add(std::vector<Step> steps, std::vector<DotRange> touched);

  // The steps that lead from `versions` to this node's.
  std::vector<Step> StepsFrom(const Versions& versions) const;
  // The dots that they touched, unless some have been forgotten.
  std::optional<DotSet> Touched(const std::vector<Step>& steps) const;

 private:
  struct Version {
    uint64_t number = 0;
    uint64_t stamp = 0;
  };
  struct Record {
    size_t size() const { return steps.size() + touched.size(); }

    std::vector<Step> steps;
    std::vector<DotRange> touched;
  };

  const size_t capacity_;
  uint64_t stamp_ = 0;
  std::map<ReplicaId, Version> versions_;
  std::deque<Record> records_;
  size_t size_ = 0;
};

}  // namespace troupe::data

#endif  // TROUPE_CLUSTER_SRC_DATA_HISTORY_H_
