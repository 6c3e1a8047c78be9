#include "troupe/sharding/reminder.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharding/src/registrar.h"
#include "sharding/src/shard.h"
#include "troupe/core/settled.h"

namespace troupe {
namespace {

using sharding::Registrar;
using sharding::Residents;

constexpr Duration kLongestDelay = std::chrono::years(100);

Future<Done> Invalid(const std::string& fault) {
  return Settled<Done>(absl::InvalidArgumentError(fault));
}

Future<Done> Change(std::string_view name, std::optional<std::string> value) {
  Residents* home = Residents::Current();
  if (home == nullptr ||
      !sharding::TakesReminders(home->shard().context().type)) {
    return Settled<Done>(absl::FailedPreconditionError(
        "reminders are for entities and singletons that have troupe::Reminder "
        "in their Accepts list"));
  }
  if (name.empty() || name.size() > kMaxReminderNameBytes) {
    return Invalid(absl::StrCat("a reminder's name has 1 to ",
                                kMaxReminderNameBytes, " bytes, not ",
                                name.size()));
  }
  return home->AskRegistrar(
      Registrar::ReminderKey(home->StreamOf(CurrentActor()).id, name),
      std::move(value));
}

}  // namespace

Future<Done> SetReminder(std::string_view name, Duration delay,
                         ReminderOptions options) {
  using std::chrono::microseconds;
  if (delay > kLongestDelay || delay < -kLongestDelay ||
      options.every > kLongestDelay || options.every < Duration::zero()) {
    return Invalid(
        "a reminder's delay and period are at most 100 years, and its period "
        "is not negative");
  }
  if (options.data.size() > kMaxReminderDataBytes) {
    return Invalid(absl::StrCat("the reminder's data has ", options.data.size(),
                                " bytes, and the limit is ",
                                kMaxReminderDataBytes));
  }
  v1::StoredReminder stored;
  stored.set_due_us(Registrar::NowMicros() +
                    std::chrono::ceil<microseconds>(delay).count());
  stored.set_period_us(std::chrono::ceil<microseconds>(options.every).count());
  stored.set_data(std::move(options.data));
  return Change(name, stored.SerializeAsString());
}

Future<Done> CancelReminder(std::string_view name) {
  return Change(name, std::nullopt);
}

}  // namespace troupe
