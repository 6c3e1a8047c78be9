#ifndef TROUPE_SHARDING_SRC_SHARD_TABLE_H_
#define TROUPE_SHARDING_SRC_SHARD_TABLE_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "sharding/src/outbox.h"
#include "sharding/src/roster.h"
#include "troupe/sharding/allocation.h"

namespace troupe::sharding {

// What the coordinator knows of one region.
struct RegionRecord {
  // Whether it has done what `version` of a shard's entry asks of it.
  bool Finished(const std::string& type, int shard, uint64_t version) const;
  // How many entities one of its shards holds, on average.
  uint64_t ShardSize(const std::string& type) const;

  bool reported = false;
  // From its first report of `revision`.
  std::vector<v1::RegionReport::Holdings> holdings;
  uint64_t revision = 0;
  v1::RegionReport latest;

  bool leaving = false;
  uint64_t wanted = 0;  // The last version with news for it in particular.
  uint64_t sent = 0;
  Instant retry_at = Instant::min();
};

// What a coordinator's tables share.
struct Ledger {
  // Has every region report. Returns the version that their answers will have.
  uint64_t CallRoll() { return broadcast = ++version; }
  // One that has not reported yet is not waited for.
  bool AllHave(uint64_t least_version) const;

  std::map<MemberId, RegionRecord> regions;  // One for each member.
  uint64_t version = 0;                      // Of the last change.
  uint64_t broadcast = 0;  // The last version with news for every region.
};

// Decides the owners of one entity type's shards, and steps their moves along.
//
// A shard gets a new owner only when the last one has reported its release or
// is out of the view. Time only ever hands a shard back to the same owner.
class ShardTable {
 public:
  // Starts from what the regions hold. All that might hold any have reported.
  ShardTable(v1::EntityDeclaration declaration, const Roster& roster,
             Ledger& ledger);

  // Decides where each shard belongs, given the members that can take some.
  // An empty strategy means BalanceShards.
  void Plan(const std::vector<const Member*>& nodes,
            const v1::EntityDeclaration& settings,
            const AllocationStrategy& strategy);

  // Takes every step of its moves that the reports so far allow, and calls off
  // those that are late, or else all that it can. Says whether a drain was.
  bool Advance(Instant now, bool call_off_all);
  // Leaves out moves that have stalled, so that they hold up no others.
  uint64_t EntitiesMoving(Instant now) const;
  // `moving` counts the entities that move in all tables, and is added to.
  // `quiet`: a hush has cleared the way, so a move need not wait out its pause.
  void StartMoves(Instant now, bool quiet, uint64_t& moving);

  // Adds the entries that changed after `version`.
  void AddChanges(uint64_t version, v1::ShardUpdate& update) const;

  size_t size() const { return shards_.size(); }
  bool moving() const { return !unsettled_.empty(); }
  bool settled() const { return unsettled_.empty() && misplaced_.empty(); }

 private:
  struct Shard {
    // How long it may stay closed before its move is called off.
    Duration Patience() const;

    v1::ShardPhase phase = v1::SHARD_PHASE_HOMELESS;
    MemberId owner;
    MemberId source;  // While starting, who holds its parcel.
    uint64_t version = 0;

    MemberId target;        // Where it belongs.
    MemberId awaited;       // While closing, regions before this one have
                            // finished.
    int call_offs = 0;      // Since it last moved.
    uint64_t entities = 0;  // About as many as its move carries.
    // Whether its last try began in a quiet. It is then stuck on something
    // else.
    bool tried_in_quiet = false;
    Instant stalled_at = Instant::min();  // If that move has not ended by then.
    // When the move is called off or, after that, may be tried again.
    Instant deadline = Instant::min();
  };

  void Adopt(MemberId member, const v1::RegionReport::Holdings& holdings);
  void Set(int id, v1::ShardPhase phase, MemberId owner,
           MemberId source = kNobody);
  void GrantToTarget(int id, MemberId source);
  // False if the shard has to wait.
  bool Step(int id, Instant now);
  void CallOff(int id, Instant now);
  void Reopen(int id);
  void StartClosing(int id, Instant now);
  bool AllFinished(int id);
  bool OwnerFinished(int id) const;

  v1::EntityDeclaration settings_;
  const Roster& roster_;
  Ledger& ledger_;

  std::vector<Shard> shards_;
  std::map<uint64_t, int> changes_;  // Each shard, by its version.
  std::set<int> unsettled_;          // Neither open nor homeless.
  std::set<int> misplaced_;          // Open, but not at their target.
  // No move starts until every region has reported this version, which is that
  // of the last plan or call-off. The reports say how large the shards are, and
  // a silent region would only make shards pause in vain.
  uint64_t roll_call_ = 0;
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_SHARD_TABLE_H_
