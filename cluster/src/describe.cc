// Membership's account of itself, for logs, probes and operators.
#include <string>

#include "absl/strings/str_cat.h"
#include "cluster/src/membership.h"

namespace troupe::membership {

NodePhase Membership::phase() const {
  if (ended_) return end_;
  if (leaving_) return NodePhase::kLeaving;
  if (!context_.member || context_.lease_until == Instant::min()) {
    return NodePhase::kJoining;
  }
  if (!context_.leased()) return NodePhase::kSuspended;
  return context_.view().Find(context_.self())->status == MemberStatus::kUp
             ? NodePhase::kUp
             : NodePhase::kJoining;
}

std::string Membership::Describe() const {
  const NodePhase now = phase();
  if (now == NodePhase::kUp) return "";
  if (ended_) return end_reason_;
  if (CutOff() && !links_.Silent().empty()) {
    return absl::StrCat(
        "a majority of the ", context_.view().voters.size(),
        " voters is out of reach. This node waits for them. If they are gone "
        "for good, make sure that every node it cannot reach is stopped, then "
        "run: ",
        orders_.WayOn());
  }
  if (leaving_) return DescribeLeave();
  if (now == NodePhase::kJoining) return DescribeJoin();
  return "its lease ran out before a majority of the voters renewed it";
}

std::string Membership::DescribeJoin() const {
  if (!context_.holding()) return seeds_.Describe();
  const View& view = context_.view();
  const int minimum = context_.config.options.min_members;
  if (context_.member) {
    if (!context_.leased()) return "waiting for a first lease";
    if (!view.formed && static_cast<int>(view.members.size()) < minimum) {
      return absl::StrCat("waiting for ", minimum, " members; there are ",
                          view.members.size());
    }
    return "waiting for the cluster to grow, or to choose its voters";
  }
  if (Wish() == Packet::Ask::WAIT) {
    return absl::StrCat("dropped for a broken link; rejoining once it works, ",
                        "or after ", FormatDuration(backoff_));
  }
  const Member* holder = view.FindAddress(context_.config.address);
  if (holder != nullptr && holder->id.node != context_.node()) {
    return absl::StrCat("waiting for another member with the address ",
                        holder->address, " to be dropped");
  }
  return "waiting to be admitted";
}

std::string Membership::DescribeLeave() const {
  if (!released_) {
    return context_.view().Find(context_.self())->status ==
                   MemberStatus::kLeaving
               ? "handing its work over"
               : "waiting for the voters to mark it as leaving";
  }
  return absl::StrCat(end_reason_, end_reason_.empty() ? "" : "; ",
                      context_.member ? "waiting for the voters to remove it"
                                      : "waiting for its vote to pass on");
}

}  // namespace troupe::membership
