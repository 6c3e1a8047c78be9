#ifndef TROUPE_CLUSTER_SRC_LEASE_H_
#define TROUPE_CLUSTER_SRC_LEASE_H_

#include <map>
#include <vector>

#include "cluster/src/context.h"
#include "cluster/src/links.h"

namespace troupe::membership {

// A member's side of leases: turns the voters' answers into
// Context::lease_until, and into a list of unreachable members.
class LeaseHolder {
 public:
  LeaseHolder(Context& context, Links& links)
      : context_(context), links_(links) {}

  // Sends `ask` to every voter.
  void AskVoters(const Packet::Ask& ask);
  // With `wanted` false the lease is not extended.
  void OnGrant(const Packet& packet, bool wanted);
  // Gives the lease up, and forgets the grants behind it.
  void Withdraw();

  // Whether a majority of the voters has answered lately, even with a refusal.
  bool HearsMajority() const;
  // Those that a majority of the voters or this node's probes miss. Sorted.
  std::vector<MemberId> Unreachable() const;

 private:
  struct Answer {
    Instant at = kLongAgo;
    // The latest granted ask, and the voters in whose name it was granted.
    Instant asked_at = kLongAgo;
    uint64_t voters_since = 0;
    std::vector<MemberId> quiet;
  };

  Context& context_;
  Links& links_;
  std::map<NodeId, Answer> answers_;
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_LEASE_H_
