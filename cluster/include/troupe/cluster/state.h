// What a node knows of the cluster, and the events that actors get about it.
#ifndef TROUPE_CLUSTER_STATE_H_
#define TROUPE_CLUSTER_STATE_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "troupe/cluster/view.h"

namespace troupe {

enum class NodePhase {
  kJoining,    // Seeking a cluster, admission, a first lease or more members.
  kUp,         // A member with a lease.
  kSuspended,  // A member whose lease has run out.
  kLeaving,
  // The rest are final.
  kLeft,
  kDowned,  // An operator took it out.
  kFailed,  // Its join was refused, or its data directory cannot be written.
};

// The name in lower case, as in "suspended".
std::string_view ToString(NodePhase phase);

inline bool IsFinal(NodePhase phase) { return phase >= NodePhase::kLeft; }

struct ClusterState {
  NodePhase phase = NodePhase::kJoining;
  std::string reason;  // One line on why it is not up, and what would help.
  MemberId self;
  // Never null. Empty until a cluster is found, and may not hold `self`.
  std::shared_ptr<const View> view = std::make_shared<const View>();
  std::vector<MemberId> unreachable;  // Sorted.

  bool IsReachable(MemberId member) const;
};

struct MemberEvent {
  enum class Kind {
    kJoined,  // Admitted. kUp follows.
    kUp,
    kLeaving,
    kRemoved,
    kUnreachable,
    kReachable,
    kOldest,  // It has become the oldest member.
  };

  Kind kind;
  Member member;
};

// The events that lead from one state to the other, removals first.
std::vector<MemberEvent> EventsBetween(const ClusterState& before,
                                       const ClusterState& after);

}  // namespace troupe

#endif  // TROUPE_CLUSTER_STATE_H_
