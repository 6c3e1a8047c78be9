#ifndef TROUPE_CLUSTER_SRC_MEMBERSHIP_H_
#define TROUPE_CLUSTER_SRC_MEMBERSHIP_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cluster/src/context.h"
#include "cluster/src/gossip.h"
#include "cluster/src/grantor.h"
#include "cluster/src/lease.h"
#include "cluster/src/links.h"
#include "cluster/src/orders.h"
#include "cluster/src/paxos.h"
#include "cluster/src/seeds.h"
#include "troupe/cluster/state.h"

namespace troupe::membership {

// One node's whole part in membership, from its start to its end. It has no
// thread, clock, disk or socket: the daemon and the simulator both drive it.
//
// Give it any events, then call Advance() and carry out the effects. Call
// Advance() also when wake() comes. Not thread-safe.
class Membership {
 public:
  // `stored` is the last durable() that was stored, or a default one.
  Membership(Config config, Durable stored, uint64_t seed, Instant now);
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;

  // Events.
  void Receive(const std::string& address, Packet packet, Instant now);
  void SetSeeds(const std::vector<std::string>& addresses);
  // Sets facts and terms, and removes those whose value is empty. Views show
  // them as soon as no other member's terms clash.
  void Redeclare(const Facts& facts, const Facts& terms);
  void Leave();
  // The listeners have handed over all that the incarnation `id` owned.
  void HandedOver(MemberId id);
  // Orders members to LEAVE or go DOWN, until `deadline`.
  absl::Status Order(Packet::Order::Kind kind,
                     const std::vector<std::string>& addresses,
                     Instant deadline, Instant now);

  // The result is valid until the next call of any method that is not const.
  Effects& Advance(Instant now);
  Instant wake() const { return context_.wake; }

  // These hold as of the last Advance().
  const Durable& durable() const { return context_.durable; }
  bool member() const { return context_.member; }
  bool released() const { return released_; }
  Instant lease_until() const { return context_.lease_until; }
  const std::vector<MemberId>& unreachable() const { return unreachable_; }
  bool OrderPending(const std::vector<std::string>& addresses) const {
    return orders_.Pending(addresses);
  }
  NodePhase phase() const;
  // Why the phase is not kUp.
  std::string Describe() const;

 private:
  // membership.cc: events, and this node's own standing.
  void BeginEvent(Instant now);
  void Rethink() { context_.wake = kLongAgo; }
  void Dispatch(const Incoming& incoming);
  void OnPaxos(const Packet& packet);
  void OnOrder(const Packet& packet);
  void Think();
  void Ask();
  Packet::Ask::Wish Wish() const;
  Member Profile() const;
  bool CutOff() const;
  void Install(View view);
  void ReadView();
  void CompareProfile();
  void OnIncarnationOver();
  void Retire();
  void Defect(Lineage to);
  void Depart(NodePhase end, std::string reason);
  void Release();
  void TryToExit();

  // deciding.cc: this node as a proposer.
  void Found();
  void Refound();
  void Govern();
  void RunBallot();
  void Decide(const v1::ViewChange& change);

  // describe.cc
  std::string DescribeJoin() const;
  std::string DescribeLeave() const;

  Context context_;
  Links links_{context_};
  Gossip gossip_{context_, links_};
  Seeds seeds_{context_, links_};
  LeaseHolder lease_{context_, links_};
  Grantor grantor_{context_, links_};
  Acceptor acceptor_{context_, links_, grantor_};
  Proposer proposer_{context_, links_};
  Orders orders_{context_, links_};

  bool effects_taken_ = false;
  bool ask_now_ = false;
  bool misstated_ =
      false;  // The view has other facts or terms for this member.
  Instant next_round_ = kLongAgo;
  Instant next_ask_ = kLongAgo;
  Instant next_admission_ = kLongAgo;
  // A restarted voter decides nothing before this, unless the cluster is seen
  // to be running: its lineage may have been replaced meanwhile.
  Instant cautious_until_ = kLongAgo;
  // The end of the last lease, or when this lineage's view was first held.
  Instant unleased_since_;
  std::vector<MemberId> unreachable_;

  // The first view in which this incarnation could ask to join.
  uint64_t joining_since_ = 0;
  Duration backoff_{};
  Instant backoff_until_ = kLongAgo;

  // Leaving goes from `leaving_` through `released_` to `ended_`.
  bool leaving_ = false;
  bool released_ = false;
  bool ended_ = false;
  bool relied_on_ = false;  // It has been a voter for other nodes.
  Instant exit_at_ = kNever;
  NodePhase end_ = NodePhase::kLeft;
  std::string end_reason_;
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_MEMBERSHIP_H_
