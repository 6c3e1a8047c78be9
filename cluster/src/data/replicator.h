#ifndef TROUPE_CLUSTER_SRC_DATA_REPLICATOR_H_
#define TROUPE_CLUSTER_SRC_DATA_REPLICATOR_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include "cluster/src/data/database.h"
#include "cluster/src/data/exchange.h"
#include "cluster/src/data/pruner.h"
#include "cluster/src/data/quorums.h"
#include "troupe/cluster/view.h"

namespace troupe::data {

struct ReplicatorOptions {
  Duration prune_after = std::chrono::minutes(10);
  // A peer that is further behind than this is sent the whole state.
  size_t history_capacity = 200'000;
  size_t piece_bytes = 256 << 10;
  size_t max_entry_bytes = 1 << 20;
};

// One node's whole part in replicating data. It has no thread, clock or socket:
// the daemon and the simulator both drive it. Who takes part, and who is in
// reach, it learns from membership.
//
// Give it any events, then call Advance() and carry out the effects. Call
// Advance() also when their `wake` comes. Not thread-safe.
class Replicator {
 public:
  struct Effects {
    // First these are to be acted on, since a packet may confirm them.
    Changes changes;
    // Pieces for one address need to stay in order.
    std::vector<Outgoing> send;
    Instant wake;
  };

  Replicator(const ReplicatorOptions& options, uint64_t seed);
  Replicator(const Replicator&) = delete;
  Replicator& operator=(const Replicator&) = delete;

  // As in ClusterListener. The data outlasts a drop.
  void OnView(const View& view, MemberId self);
  void OnLease(Instant until) { lease_until_ = until; }
  void OnUnreachable(const std::vector<MemberId>& members) {
    exchange_.OnUnreachable(members);
  }
  void OnDropped();

  void Receive(Packet packet, Instant now) {
    exchange_.Receive(std::move(packet), now);
  }

  // The replica, for reading and watching.
  Database& database() { return database_; }
  // The same, ready for changes at this time.
  Database& Writable(Instant now, int64_t wall_us);

  // `done` runs inside Advance() or FailAll().
  void Await(Direction direction, Quorum quorum, Instant deadline,
             Callback done) {
    quorums_.Await(direction, quorum, deadline, std::move(done));
  }
  void FailAll(const absl::Status& status) { quorums_.FailAll(status); }

  Effects Advance(Instant now);
  bool caught_up() const { return exchange_.caught_up; }

 private:
  void BecomeNewReplica();

  const Duration prune_after_;
  std::mt19937_64 random_;
  Database database_;
  Exchange exchange_;
  Quorums quorums_{exchange_};
  Pruner pruner_{database_, exchange_, quorums_, prune_after_};

  bool member_ = false;
  Instant lease_until_ = Instant::min();
  // Without a lease, this node writes as its present replica only until then.
  Instant replica_until_ = membership::kNever;
};

}  // namespace troupe::data

#endif  // TROUPE_CLUSTER_SRC_DATA_REPLICATOR_H_
