#ifndef TROUPE_SHARDING_SRC_REGION_H_
#define TROUPE_SHARDING_SRC_REGION_H_

#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "sharding/src/region_type.h"

namespace troupe::sharding {

// One member's side of sharding: it obeys the newest coordinator that it has
// heard from, and reports how far it has got. Call Advance() after any event.
class Region {
 public:
  // The arguments outlive it.
  Region(const LocalTypes& types, const Roster& roster, Outbox& outbox,
         size_t piece_bytes);

  // A type has been added or changed.
  void OnTypes();
  // The roster has changed.
  void OnView(bool removal);
  void OnUnreachable(std::vector<MemberId> members);
  void Receive(const Member& from, const v1::ShardingPacket& packet);
  void Advance(Instant now);

  // The incarnation is over.
  void Abandon();

  // Whether the node is leaving, holds nothing, and all it sent has arrived.
  bool handed_off() const { return departure_ == Departure::kDone; }
  // Whether Advance() has nothing to do until the next event.
  bool Idle() const;

 private:
  enum class Departure { kHolding, kFlushing, kDone };

  void OnUpdate(MemberId from, const v1::ShardUpdate& update);
  RegionType* Find(const std::string& name);
  void Reroute();
  void FollowHush(Instant now);
  void Depart();
  // Whether the coordinator has yet to answer a change of types.
  bool Redeclaring() const { return version_ != 0 && applied_ != revision_; }
  void Report(Instant now);

  const LocalTypes& declared_;
  RegionContext context_;
  std::deque<RegionType> types_;
  uint64_t revision_ = 0;  // Of `declared_`.
  uint64_t applied_ = 0;   // The revision that the last update answered.
  Instant redeclare_at_ = Instant::min();

  MemberId coordinator_;
  uint64_t epoch_ = 0;
  uint64_t version_ = 0;
  uint64_t sequence_ = 0;
  uint64_t hush_ = 0;                 // As of the last update.
  std::optional<Instant> hush_ends_;  // Set once that one has begun.
  bool report_due_ = false;
  // The last update that came ahead of its view.
  std::optional<std::pair<MemberId, v1::ShardUpdate>> early_;
  Departure departure_ = Departure::kHolding;
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_REGION_H_
