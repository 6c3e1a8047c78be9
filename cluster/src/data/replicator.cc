#include "cluster/src/data/replicator.h"

#include <algorithm>

namespace troupe::data {

using membership::kNever;

Replicator::Replicator(const ReplicatorOptions& options, uint64_t seed)
    : prune_after_(options.prune_after),
      random_(seed),
      exchange_(database_, options.history_capacity, options.piece_bytes) {
  database_.author().max_entry_bytes = options.max_entry_bytes;
  BecomeNewReplica();
}

void Replicator::OnView(const View& view, MemberId self) {
  exchange_.OnView(view, self);
  pruner_.OnView(view.Oldest()->id == self, view.number);
  if (std::exchange(member_, true)) return;
  Await(Direction::kGather, Quorum::kReachable, kNever,
        [this](const absl::Status& status) {
          exchange_.caught_up = status.ok();
        });
}

void Replicator::OnDropped() {
  member_ = false;
  exchange_.caught_up = false;
  exchange_.OnView({}, {});
  pruner_.OnView(false, 0);
  BecomeNewReplica();
}

void Replicator::BecomeNewReplica() {
  exchange_.Push();
  database_.author().last = {.replica = random_() | 1};
  replica_until_ = kNever;
}

// A node with no lease may have been dropped, and its replica pruned. So it
// writes as replicas that are too young for that, and loses nothing.
Database& Replicator::Writable(Instant now, int64_t wall_us) {
  if (now < lease_until_) {
    replica_until_ = membership::kLongAgo;
  } else {
    if (now >= replica_until_) BecomeNewReplica();
    replica_until_ = std::min(replica_until_, now + prune_after_ / 2);
  }
  database_.author().wall_us = wall_us;
  return database_;
}

Replicator::Effects Replicator::Advance(Instant now) {
  Instant wake = pruner_.Advance(now);
  do {
    exchange_.Push();
  } while (quorums_.Finish(member_, now));
  const bool waiting = quorums_.Urge(now);
  if (exchange_.Repair(now) || waiting) {
    wake = std::min(wake, now + membership::kRetry);
  }
  return {database_.TakeChanges(), exchange_.TakeOutgoing(), wake};
}

}  // namespace troupe::data
