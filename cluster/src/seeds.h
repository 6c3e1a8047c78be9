#ifndef TROUPE_CLUSTER_SRC_SEEDS_H_
#define TROUPE_CLUSTER_SRC_SEEDS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "cluster/src/context.h"
#include "cluster/src/links.h"
#include "cluster/src/paxos.h"

namespace troupe::membership {

// Keeps in touch with the seeds, and says when they may found a cluster.
class Seeds {
 public:
  Seeds(Context& context, Links& links);

  // Takes the addresses that the seeds' DNS name now has.
  void Set(const std::vector<std::string>& addresses);
  // The node holds no view from now on. It tries the members of the last one.
  void StartSeeking();
  void OnPong(const Packet& packet);
  // Somebody holds a view, which stops any founding for a while.
  void OnViewHeld();
  // Sends the pings that are due.
  void Contact();
  void ContactNow();

  // Whether a running cluster has had its time to get in touch.
  bool HasWaited();
  // Who is to decide the first view, if this node should now propose it.
  std::optional<Proposer::Electorate> Founders();
  // Why there is no cluster yet.
  std::string Describe() const;

 private:
  struct Target {
    std::string address;
    NodeId node = 0;  // Who last answered there. Two addresses may be one node.
    Instant answered_at = kLongAgo;
  };

  void Ping(const Target& target);
  bool Answers(const Target& target) const;
  std::vector<NodeId> Answering() const;
  bool IsAlone() const;
  bool IsComplete() const;
  size_t Quorum() const { return seeds_.size() / 2 + 1; }

  Context& context_;
  Links& links_;
  std::vector<Target> seeds_;
  std::vector<Target> remembered_;
  Instant seeking_since_;
  Instant stopped_until_ = kLongAgo;
  Instant next_contact_ = kLongAgo;
  size_t next_seed_ = 0;
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_SEEDS_H_
