#ifndef TROUPE_CLUSTER_SRC_DATA_PRUNER_H_
#define TROUPE_CLUSTER_SRC_DATA_PRUNER_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "cluster/src/data/database.h"
#include "cluster/src/data/exchange.h"
#include "cluster/src/data/quorums.h"

namespace troupe::data {

// Folds the counters' shares of replicas as which no member has written for
// `after`. It works only on the oldest member. See counter.h.
class Pruner {
 public:
  Pruner(Database& database, const Exchange& exchange, Quorums& quorums,
         Duration after)
      : database_(database),
        exchange_(exchange),
        quorums_(quorums),
        after_(after) {}

  // A round that has begun is given up if this node stops leading.
  void OnView(bool leading, uint64_t number);
  // Returns when to call it again.
  Instant Advance(Instant now);

 private:
  // The replicas that have shares and that no member claims.
  std::set<ReplicaId> Unclaimed() const;
  // The slots and paths of the counters that `departed_` have shares of.
  std::set<std::pair<std::string, std::string>> Counters() const;
  void AwaitAll(Direction direction, void (Pruner::*next)());
  void FoldShares();
  void EraseShares();

  Database& database_;
  const Exchange& exchange_;
  Quorums& quorums_;
  const Duration after_;

  bool leading_ = false;
  uint64_t view_ = 0;
  uint64_t term_ = 0;  // Grows each time that this node stops leading.
  Instant now_;
  Instant next_look_ = membership::kLongAgo;
  std::map<ReplicaId, Instant> unclaimed_since_;
  std::set<ReplicaId> departed_;  // Empty between rounds.
};

}  // namespace troupe::data

#endif  // TROUPE_CLUSTER_SRC_DATA_PRUNER_H_
