#ifndef TROUPE_SHARDING_SRC_COORDINATOR_H_
#define TROUPE_SHARDING_SRC_COORDINATOR_H_

#include <map>
#include <string>

#include "sharding/src/hush.h"
#include "sharding/src/outbox.h"
#include "sharding/src/roster.h"
#include "sharding/src/shard_host.h"
#include "sharding/src/shard_table.h"

namespace troupe::sharding {

// Runs on the oldest member, and keeps every region's copy of the shard tables
// up to date. It stores nothing: it learns the types and their owners from the
// regions, and grants nothing until each has reported or is out of the view.
//
// It repeats an update until the region reports that version with nothing
// pending, and is silent after that.
class Coordinator {
 public:
  // `types` gives allocation strategies only. The arguments outlive it.
  Coordinator(const LocalTypes& types, const Roster& roster, Outbox& outbox);

  // The roster has changed. Also the first call.
  void OnView(Instant now);
  void OnReport(MemberId from, const v1::RegionReport& report, Instant now);
  void Tick(Instant now);

  // Whether Tick() has nothing to do.
  bool Idle() const;

 private:
  bool recovered() const { return ledger_.version > 0; }
  void Plan();
  void Advance(Instant now);
  bool Behind(const RegionRecord& region) const;
  void Update(MemberId member, RegionRecord& region, Instant now);

  const LocalTypes& types_;
  const Roster& roster_;
  Outbox& outbox_;
  const uint64_t epoch_;

  Ledger ledger_;
  Hush hush_{ledger_};
  std::map<std::string, ShardTable> tables_;
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_COORDINATOR_H_
