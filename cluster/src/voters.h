#ifndef TROUPE_CLUSTER_SRC_VOTERS_H_
#define TROUPE_CLUSTER_SRC_VOTERS_H_

#include <algorithm>
#include <vector>

#include "troupe/cluster/view.h"

namespace troupe::membership {

inline bool IsStaying(const Member& member) {
  return member.status != MemberStatus::kLeaving;
}

inline bool Includes(const std::vector<Voter>& voters, NodeId node) {
  return std::any_of(voters.begin(), voters.end(),
                     [&](const Voter& voter) { return voter.node == node; });
}

// The voters that `view` should have: its oldest 5, 3 or 1 members that are
// staying, spread over their zones. None if it has them, or nobody stays.
std::vector<Voter> BetterVoters(const View& view);

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_VOTERS_H_
