#ifndef TROUPE_SHARDING_SRC_REGISTRAR_H_
#define TROUPE_SHARDING_SRC_REGISTRAR_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "sharding/src/residents.h"
#include "sharding/src/table_actor.h"
#include "troupe/v1/registry.pb.h"

namespace troupe::sharding {

// Keeps one shard's remembered entities and reminders in the journal, and wakes
// the entities. It runs among the shard's residents, and so under their lease.
class Registrar final : public TableActor {
 public:
  // Sets a row or, with no value, erases it. Answered once that is on disk.
  struct Change {
    std::string key;
    std::optional<std::string> value;
    Residents::Errand errand;
  };
  struct Tick {};
  using Accepts = Messages<Change, v1::StrayRow, Tick, Reopen>;

  static std::string EntityKey(std::string_view id);
  static std::string ReminderKey(std::string_view id, std::string_view name);
  static int64_t NowMicros();

  Task<> On(Reopen) override;
  Task<absl::Status> On(Change change);
  Task<absl::Status> On(const v1::StrayRow& row);
  void On(Tick);

 private:
  struct Entry {
    v1::StoredReminder stored;
    uint64_t serial = 0;  // Tells it from one that replaces it.
    int64_t next_us = 0;  // When it is tried next.
    int failures = 0;
  };

  void PreStart() override;
  void OnOpened(Rows rows) override;
  std::string TableName(int shard) const;

  // Says whether it was news.
  bool Apply(const std::string& key, const std::optional<std::string>& value);
  void FireDue();
  void Arm();
  Task<> Fire(std::string key, Residents::Errand errand);

  Task<> SendStraysHome(Rows strays, int most_shards);
  Task<bool> SendHome(const Rows& rows, const JournalTable* table);

  Residents& residents_ = *Residents::Current();
  std::set<std::string> remembered_;  // Keys.
  std::map<std::string, Entry> reminders_;
  // Those that are not being delivered, by `next_us`.
  std::set<std::pair<int64_t, std::string>> schedule_;
  uint64_t last_serial_ = 0;
  std::optional<int64_t> armed_us_;  // When the timer is set for.
  int firing_ = 0;
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_REGISTRAR_H_
