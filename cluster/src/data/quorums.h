#ifndef TROUPE_CLUSTER_SRC_DATA_QUORUMS_H_
#define TROUPE_CLUSTER_SRC_DATA_QUORUMS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "cluster/src/data/exchange.h"

namespace troupe::data {

// Of the members of the current view, this node included.
enum class Quorum { kMajority, kAll, kReachable };

enum class Direction {
  kSpread,  // They have all that this node has now.
  kGather,  // This node has all that they have now.
};

using Callback = absl::AnyInvocable<void(absl::Status)>;

// The reads and writes that wait for other members.
class Quorums {
 public:
  explicit Quorums(Exchange& exchange) : exchange_(exchange) {}

  void Await(Direction direction, Quorum quorum, Instant deadline,
             Callback done);
  // Calls back those that are met or overdue, and says whether there were any.
  // Only a member meets any.
  bool Finish(bool member, Instant now);
  void FailAll(const absl::Status& status);
  // Asks the peers for what is missing. Returns whether any still wait.
  bool Urge(Instant now);

 private:
  struct Wait {
    uint64_t goal;  // A stamp or a query. They only grow along a line.
    Instant deadline;
    Callback done;
  };
  struct Line {
    Direction direction;
    Quorum quorum;
    std::deque<Wait> waits;
  };

  // How far each member that counts has come, the furthest first.
  std::vector<uint64_t> Progress(const Line& line) const;
  size_t Needed(const Line& line, size_t counted) const;
  absl::Status Overdue(const Line& line, uint64_t goal, bool member) const;

  Exchange& exchange_;
  std::array<Line, 6> lines_ = {{{Direction::kSpread, Quorum::kMajority},
                                 {Direction::kSpread, Quorum::kAll},
                                 {Direction::kSpread, Quorum::kReachable},
                                 {Direction::kGather, Quorum::kMajority},
                                 {Direction::kGather, Quorum::kAll},
                                 {Direction::kGather, Quorum::kReachable}}};
  uint64_t queries_ = 0;
  Instant next_urge_ = membership::kLongAgo;
  Instant next_expiry_ = membership::kLongAgo;
};

}  // namespace troupe::data

#endif  // TROUPE_CLUSTER_SRC_DATA_QUORUMS_H_
