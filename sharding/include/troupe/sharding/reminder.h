// Reminders: timers that are kept in the journal, and wake their entity or
// singleton wherever it lives, even if it has passivated.
//
//   using Accepts = troupe::Messages<Borrow, troupe::Reminder>;
//   troupe::Task<absl::Status> On(const Borrow&) {
//     co_return (co_await troupe::SetReminder("overdue", 14 * 24h)).status();
//   }
//   void On(const troupe::Reminder& reminder) { ... }
#ifndef TROUPE_SHARDING_REMINDER_H_
#define TROUPE_SHARDING_REMINDER_H_

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

#include "troupe/core/future.h"
#include "troupe/core/time.h"

namespace troupe {

inline constexpr size_t kMaxReminderNameBytes = 255;
inline constexpr size_t kMaxReminderDataBytes = 64 << 10;

// It comes at least once, and never early by the clock of the entity's node. If
// its handler throws or returns an error, it comes again.
struct Reminder {
  std::string name;
  std::string data;
  std::chrono::system_clock::time_point due;
};

struct ReminderOptions {
  // Repeats it this often until it is cancelled. Of the times that pass while
  // it cannot be delivered, only the first is made up for.
  Duration every = Duration::zero();
  std::string data;
};

// These act for the running entity, which must accept Reminder. They take
// effect in the order of the calls, and end once the change is on disk.

// Replaces the entity's reminder of that name, if it has one.
Future<Done> SetReminder(std::string_view name, Duration delay,
                         ReminderOptions options = {});

// One that is already in the entity's mailbox still arrives.
Future<Done> CancelReminder(std::string_view name);

}  // namespace troupe

#endif  // TROUPE_SHARDING_REMINDER_H_
