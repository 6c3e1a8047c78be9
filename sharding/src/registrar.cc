#include "sharding/src/registrar.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "sharding/src/directory.h"
#include "troupe/sharding/reminder.h"

namespace troupe::sharding {
namespace {

using std::chrono::microseconds;
using std::chrono::seconds;

// A key starts with its kind.
constexpr char kEntityKind = 'e';
constexpr char kReminderKind = 'r';
// In shard 0: the most shards whose registries may hold anything.
constexpr char kShardsKey[] = "shards";
// Ends the id in a reminder's key. It is in no UTF-8 text.
constexpr char kIdEnd = '\xff';

constexpr int kMostFiring = 64;
constexpr Duration kHandlerTimeout = seconds(60);
constexpr Duration kFirstRetry = std::chrono::milliseconds(250);
constexpr int kMostDoublings = 8;
// Timers run on a clock that nobody sets, and reminders on one that may jump.
constexpr microseconds kLongestWait = seconds(10);
constexpr size_t kStraysAtOnce = 256;

std::string_view IdIn(std::string_view key) {
  return key.substr(0, key.find(kIdEnd)).substr(1);
}

}  // namespace

std::string Registrar::EntityKey(std::string_view id) {
  return kEntityKind + std::string(id);
}

std::string Registrar::ReminderKey(std::string_view id, std::string_view name) {
  return kReminderKind + std::string(id) + kIdEnd + std::string(name);
}

int64_t Registrar::NowMicros() {
  return std::chrono::ceil<microseconds>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

std::string Registrar::TableName(int shard) const {
  return absl::StrCat("entities/", residents_.stored_type(), "/", shard);
}

void Registrar::PreStart() { Open(TableName(residents_.number())); }

// Opening claims the table, which must not come after the next owner's claim.
Task<> Registrar::On(Reopen) {
  const Residents::Errand errand = residents_.TryErrand(/*urgent=*/true);
  if (errand != nullptr) co_await TableActor::On(Reopen{});
}

void Registrar::OnOpened(Rows rows) {
  const TypeContext& context = residents_.shard().context();
  const auto directory = context.directory.lock();
  if (directory == nullptr) return;
  remembered_.clear();
  reminders_.clear();
  schedule_.clear();

  int most_shards = 0;
  if (const auto row = rows.extract(kShardsKey);
      row && !absl::SimpleAtoi(row.mapped(), &most_shards)) {
    most_shards = kMaxShards;
  }
  Rows strays;
  for (auto& [key, value] : rows) {
    // An id that has no shard, as a singleton's old name, stays where it is.
    const absl::StatusOr<int> home = directory->NumberOf(IdIn(key));
    if (!home.ok() || *home == residents_.number()) {
      Apply(key, value);
    } else {
      strays.emplace(key, std::move(value));
    }
  }
  if (!strays.empty() || residents_.number() == 0) {
    RunTask(SendStraysHome(std::move(strays), most_shards));
  }
  if (context.type.options.remember_entities) {
    std::vector<std::string_view> ids;
    for (const std::string& key : remembered_) ids.push_back(IdIn(key));
    const Shard::Guard guard(residents_.shard());
    // These started while the table was out of use.
    for (const std::string& id :
         residents_.Ids("", std::numeric_limits<size_t>::max())) {
      if (!remembered_.contains(EntityKey(id))) residents_.Register(id, true);
    }
    for (const std::string_view id : ids) residents_.Revive(id);
  }
  FireDue();
}

bool Registrar::Apply(const std::string& key,
                      const std::optional<std::string>& value) {
  if (key[0] == kEntityKind) {
    return value ? remembered_.insert(key).second : remembered_.erase(key) > 0;
  }
  if (const auto old = reminders_.extract(key)) {
    schedule_.erase({old.mapped().next_us, key});
  }
  if (!value) return true;
  Entry entry = {.serial = ++last_serial_};
  if (!entry.stored.ParseFromString(*value)) {
    Log(LogLevel::kError, "a stored reminder of entity " +
                              PercentEncode(IdIn(key)) + " cannot be parsed");
    return true;
  }
  entry.next_us = entry.stored.due_us();
  schedule_.emplace(entry.next_us, key);
  reminders_.emplace(key, std::move(entry));
  return true;
}

Task<absl::Status> Registrar::On(Change change) {
  if (!health().ok()) co_return health();
  if (!Apply(change.key, change.value)) co_return absl::OkStatus();
  Arm();
  JournalTable::Changes changes;
  changes.emplace(std::move(change.key), std::move(change.value));
  co_return co_await Store(std::move(changes));
}

Task<absl::Status> Registrar::On(const v1::StrayRow& row) {
  // What the entity has set since is newer.
  if (reminders_.contains(row.key())) co_return absl::OkStatus();
  const absl::Status stored = co_await On(Change{row.key(), row.value()});
  if (stored.ok() && row.key()[0] == kEntityKind &&
      residents_.shard().context().type.options.remember_entities) {
    const Shard::Guard guard(residents_.shard());
    residents_.Revive(IdIn(row.key()));
  }
  co_return stored;
}

void Registrar::On(Tick) {
  armed_us_.reset();
  FireDue();
}

void Registrar::FireDue() {
  const int64_t now = NowMicros();
  while (health().ok() && firing_ < kMostFiring && !schedule_.empty() &&
         schedule_.begin()->first < now) {
    Residents::Errand errand = residents_.TryErrand(/*urgent=*/false);
    if (errand == nullptr) return;  // A Tick comes if the move is called off.
    RunTask(Fire(schedule_.extract(schedule_.begin()).value().second,
                 std::move(errand)));
  }
  Arm();
}

void Registrar::Arm() {
  if (schedule_.empty() || firing_ == kMostFiring || !health().ok()) return;
  // Setting the timer cancels a queued tick, so steady changes must not.
  const int64_t next_us = schedule_.begin()->first;
  if (armed_us_ && *armed_us_ <= next_us) return;
  armed_us_ = next_us;
  const microseconds wait(next_us - NowMicros());
  StartTimer("due", Tick{}, std::clamp(wait, microseconds(1), kLongestWait));
}

Task<> Registrar::Fire(std::string key, Residents::Errand errand) {
  const Entry fired = reminders_.at(key);
  const std::string name = key.substr(key.find(kIdEnd) + 1);
  const AnyRef entity = residents_.Doorway(IdIn(key));
  ++firing_;
  const absl::StatusOr<Message> answer =
      co_await entity.Ask(Reminder{name, fired.stored.data(),
                                   std::chrono::system_clock::time_point(
                                       microseconds(fired.stored.due_us()))},
                          kHandlerTimeout);
  if (firing_-- == kMostFiring) Self().TryTell(Tick{});
  if (answer.ok()) residents_.shard().context().Count(Event::kReminded);

  const auto found = reminders_.find(key);
  if (found == reminders_.end() || found->second.serial != fired.serial) {
    co_return;
  }
  if (!answer.ok()) {
    Entry& entry = found->second;
    const Duration pause =
        kFirstRetry * (1 << std::min(entry.failures++, kMostDoublings));
    entry.next_us = NowMicros() + pause / microseconds(1);
    schedule_.emplace(entry.next_us, key);
    // The first failure may be no more than a move of the shard.
    if (entry.failures > 1) {
      Log(LogLevel::kWarning,
          absl::StrCat("reminder ", PercentEncode(name), " of ", entity.Path(),
                       " comes again in ", FormatDuration(pause), ": ",
                       answer.status().message()));
    }
    co_return Arm();
  }
  std::optional<std::string> next;
  if (const int64_t period = fired.stored.period_us(); period > 0) {
    v1::StoredReminder again = fired.stored;
    const int64_t late = std::max<int64_t>(NowMicros() - again.due_us(), 0);
    again.set_due_us(again.due_us() + (late / period + 1) * period);
    next = again.SerializeAsString();
  }
  // If this fails, the reminder comes again once the table has been read.
  (co_await On(Change{key, std::move(next), std::move(errand)})).IgnoreError();
}

// A changed shard count or function leaves rows in the wrong registries, and a
// lower count leaves registries with no shard, which shard 0 empties.
Task<> Registrar::SendStraysHome(Rows strays, int most_shards) {
  const int shards = residents_.shard().context().type.options.shards;
  if (residents_.number() == 0) {
    for (int shard = shards; shard < most_shards;) {
      const absl::StatusOr<OpenedTable> orphan =
          co_await Read(TableName(shard));
      if (orphan.ok() && co_await SendHome(orphan->rows, &orphan->table)) {
        ++shard;
      } else {
        co_await Sleep(seconds(1));
      }
    }
    if (most_shards != shards && health().ok()) {
      JournalTable::Changes count = {{kShardsKey, std::to_string(shards)}};
      (co_await Store(std::move(count))).IgnoreError();
    }
  }
  // If this fails, the table is read again, and so its strays are too.
  co_await SendHome(strays, nullptr);
}

// Erases them from `table`, or with null from this shard's own.
Task<bool> Registrar::SendHome(const Rows& rows, const JournalTable* table) {
  for (auto next = rows.begin(); next != rows.end();) {
    const auto first = next;
    std::vector<Future<Done>> answers;
    JournalTable::Changes erasures;
    for (; next != rows.end() && answers.size() < kStraysAtOnce; ++next) {
      v1::StrayRow row;
      row.set_key(next->first);
      row.set_value(next->second);
      answers.push_back(Sibling(IdIn(next->first)).Ask<Done>(std::move(row)));
      erasures[next->first] = std::nullopt;
    }
    absl::Status status;
    for (Future<Done>& answer : answers) {
      status.Update((co_await answer).status());
    }
    if (!status.ok()) {
      next = first;
      co_await Sleep(seconds(1));
    } else if (table != nullptr) {
      if (!(co_await table->Change(std::move(erasures))).ok()) co_return false;
    } else if (!health().ok() || !(co_await Store(std::move(erasures))).ok()) {
      co_return false;
    }
  }
  co_return true;
}

}  // namespace troupe::sharding
