#ifndef TROUPE_SHARDING_SRC_HUSH_H_
#define TROUPE_SHARDING_SRC_HUSH_H_

#include <cstdint>

#include "sharding/src/shard_table.h"

namespace troupe::sharding {

// Ends the stall of entities that await each other through closed gates. While
// work comes in, some are always in mid-ask, so patience alone cannot end it.
// In a hush every gate of every type passes only what entities send. Their asks
// run out, the shards move in the quiet, and the gates open to all again.
class Hush {
 public:
  explicit Hush(Ledger& ledger) : ledger_(ledger) {}

  // Names the hush that regions must keep. Zero if there is none.
  uint64_t number() const { return number_; }
  // Whether moves must wait.
  bool holds_moves() const { return stage_ == kAsking || stage_ == kEbbing; }
  // Whether those under way must be called off.
  bool ebbing() const { return stage_ == kEbbing; }
  bool quiet() const { return stage_ == kQuiet; }
  bool idle() const { return stage_ == kIdle; }

  // A move has started while no other was under way.
  void OnFirstMove();
  // A drain has been called off.
  void OnStall(Instant now);
  // `moving`: whether any shard is between homes.
  void Advance(Instant now, bool moving);

 private:
  enum Stage {
    kIdle,
    kAsking,  // Whether entities' asks have met closed gates.
    kEbbing,  // Until those asks are few.
    kQuiet    // For as long as the moves get on.
  };

  void Enter(Stage stage, Instant now);
  void CallRoll(Instant now);
  void Ebb(Instant now, bool moving);
  // Those that the regions have reported since the last call.
  uint64_t TakeAsks();

  Ledger& ledger_;
  Stage stage_ = kIdle;
  uint64_t number_ = 0;
  Instant entered_at_;
  Instant not_before_ = Instant::min();

  // The version that was last seen to be the newest, and since when.
  uint64_t version_ = 0;
  Instant version_at_;
  Duration round_trip_ = {};  // Of the last roll call.
  uint64_t asks_ = 0;
  uint64_t most_asks_ = 0;   // In one roll call of this hush.
  bool was_moving_ = false;  // At the last roll call.
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_HUSH_H_
