// Single-decree Paxos for the next view. The voters run it, and the seeds do
// for the first view. The caller passes only packets about that same view.
#ifndef TROUPE_CLUSTER_SRC_PAXOS_H_
#define TROUPE_CLUSTER_SRC_PAXOS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "cluster/src/context.h"
#include "cluster/src/grantor.h"
#include "cluster/src/links.h"

namespace troupe::membership {

// Keeps its state in Durable::vote, which is stored before any answer is sent.
class Acceptor {
 public:
  Acceptor(Context& context, Links& links, const Grantor& grantor)
      : context_(context), links_(links), grantor_(grantor) {}

  // Takes a PREPARE or an ACCEPT.
  void OnRequest(const Packet& packet);
  // Answers the accepted change, once those whom it drops have no lease.
  void Advance();

 private:
  Context& context_;
  Links& links_;
  const Grantor& grantor_;
  bool owes_answer_ = false;
};

class Proposer {
 public:
  struct Electorate {
    std::vector<NodeId> nodes;  // Includes this one.
    size_t quorum = 0;
  };

  Proposer(Context& context, Links& links) : context_(context), links_(links) {}

  bool active() const { return phase_ != Phase::kIdle; }
  bool IsAmong(const Electorate& electorate) const {
    return electorate.nodes == electorate_.nodes;
  }
  // Starts a ballot, unless one is running or was lately outbid.
  void Begin(Electorate electorate);
  // Takes a PROMISE, an ACCEPTED or a REJECT.
  void OnAnswer(const Packet& packet);
  // Whether a quorum has promised, and none had a change to be finished first.
  bool IsFreeToChoose() const { return phase_ == Phase::kChoosing; }
  // The lineages that those who promised have left.
  std::vector<Lineage> FormerLineages() const;
  void Propose(v1::ViewChange change);
  // Repeats unanswered requests. Returns the change once it is chosen.
  std::optional<v1::ViewChange> Advance();
  void Abandon() { phase_ = Phase::kIdle; }

 private:
  enum class Phase { kIdle, kPreparing, kChoosing, kAccepting };

  void Enter(Phase phase);
  void OnQuorumOfPromises();

  Context& context_;
  Links& links_;
  Phase phase_ = Phase::kIdle;
  Electorate electorate_;
  v1::ClusterBallot ballot_;
  v1::ViewChange change_;
  std::map<NodeId, Packet> answers_;  // To the current phase.
  uint64_t highest_round_ = 0;
  Instant next_send_ = kLongAgo;
  Instant next_ballot_ = kLongAgo;
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_PAXOS_H_
