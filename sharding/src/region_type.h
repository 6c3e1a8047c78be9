#ifndef TROUPE_SHARDING_SRC_REGION_TYPE_H_
#define TROUPE_SHARDING_SRC_REGION_TYPE_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "sharding/src/markers.h"
#include "sharding/src/outbox.h"
#include "sharding/src/roster.h"
#include "sharding/src/shard_host.h"

namespace troupe::sharding {

// What a region's types share.
struct RegionContext {
  const Roster& roster;
  Outbox& outbox;
  const size_t piece_bytes;  // The most of a parcel that one packet carries.
  Markers markers{roster, outbox};
  std::vector<MemberId> unreachable;  // Sorted.
  bool leaving = false;               // And the coordinator knows it.
  bool hushed = false;
};

// A region's copy of one shard table. It makes the host's gates and entities
// follow the entries, whichever phases it skipped to get to them.
class RegionType {
 public:
  RegionType(const LocalType& type, RegionContext& context);

  const std::string& name() const { return type_.name; }

  void Apply(const v1::ShardUpdate::Table& table, uint64_t view);
  // Sets every gate anew, after a change in the context.
  void Reroute();
  // Does what no longer has to wait, and says whether a shard stopped pending.
  bool Advance(Instant now);

  void OnRequest(const Member& from, const v1::ParcelRequest& request);
  void OnPiece(const v1::ParcelPiece& piece);

  void AddPending(v1::RegionReport& report) const;
  void AddFigures(v1::RegionReport& report) const;
  void AddHoldings(v1::RegionReport& report) const;

  // Whether no shard, parcel or buffered message is left here.
  bool Vacant() const;
  // Requests markers behind all that has been sent.
  void MarkOpenRoutes();
  // Closes every gate and discards every shard.
  void Abandon();

  bool Idle() const {
    return unflushed_.empty() && fetches_.empty() && draining_.empty();
  }

 private:
  struct Shard {
    v1::ShardPhase phase = v1::SHARD_PHASE_HOMELESS;
    bool refusing = false;
    bool narrow = false;
    MemberId owner;
    MemberId route;  // Whom the gate is open to.
  };
  struct Fetch {
    MemberId source;
    uint64_t id = 0;
    uint64_t view = 0;   // Of the grant.
    std::string parcel;  // So far.
    bool complete = false;
    Instant retry_at = Instant::min();
    Duration backoff = kRetryAfter;
  };

  void Own(int id, MemberId source, uint64_t view);
  void Route(int id);
  void Mark(int id);
  void Request(int id, Fetch& fetch, Instant now);

  const LocalType& type_;
  ShardHost& host_;
  RegionContext& context_;

  std::vector<Shard> shards_;
  std::map<int, Markers::Ticket> unflushed_;
  // A shard is in at most one of these four.
  std::map<int, Fetch> fetches_;
  std::set<int> serving_;
  std::set<int> draining_;
  std::map<int, std::string> parcels_;
  uint64_t last_fetch_ = 0;
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_REGION_TYPE_H_
