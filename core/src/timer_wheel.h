#ifndef TROUPE_CORE_SRC_TIMER_WHEEL_H_
#define TROUPE_CORE_SRC_TIMER_WHEEL_H_

#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "troupe/core/mutex.h"
#include "troupe/core/ref_counted.h"

namespace troupe::internal {

// Whole milliseconds on a system's clock.
using Tick = int64_t;
inline constexpr Tick kNeverTick = std::numeric_limits<Tick>::max();

class TimerWheel;

// A part of `owner`, which must cancel it before it dies.
struct Alarm {
  // `expired` is false if the system is shutting down instead.
  void (*ring)(RefCounted& owner, bool expired) = nullptr;
  RefCounted* owner = nullptr;

  TimerWheel* wheel = nullptr;  // Where it was last set.
  // The wheel's lock guards these.
  Alarm* next = nullptr;
  Alarm** link = nullptr;  // What points to it, or null if it is not set.
  Tick tick = 0;
  uint64_t sequence = 0;
};

// An alarm that has left its wheel, and has yet to ring.
struct DueAlarm {
  Tick tick;
  uint64_t sequence;
  void (*ring)(RefCounted&, bool);
  RefPtr<RefCounted> owner;
};

// A hierarchical timing wheel: setting and cancelling take constant time. An
// alarm lies on the level of the highest base-64 digit in which its tick
// differs from the present, and moves down as that digit is reached.
// Thread-safe.
class alignas(64) TimerWheel {
 public:
  // False once it is closed.
  bool Set(Alarm& alarm, Tick tick);

  // False if the alarm was not set, as when it is about to ring.
  bool Cancel(Alarm& alarm);

  // Appends the alarms due by `now`, and returns when it next needs a call.
  Tick Advance(Tick now, std::vector<DueAlarm>& due);

  // Appends every alarm, and takes no more.
  void Close(std::vector<DueAlarm>& due);

 private:
  static constexpr int kDigitBits = 6;
  static constexpr int kSlots = 1 << kDigitBits;
  static constexpr int kLevels = 8;  // 2^48 ms holds any Instant.

  struct Level {
    // A set bit may be stale: cancelling does not clear it.
    uint64_t occupied = 0;
    std::array<Alarm*, kSlots> slots = {};
  };

  void Link(Alarm& alarm) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);
  Tick AdvanceLocked(Tick now, std::vector<DueAlarm>& due)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);

  SpinLock lock_;
  bool closed_ ABSL_GUARDED_BY(lock_) = false;
  Tick present_ ABSL_GUARDED_BY(lock_) = 0;
  uint64_t sequence_ ABSL_GUARDED_BY(lock_) = 0;
  std::array<Level, kLevels> levels_ ABSL_GUARDED_BY(lock_);
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_TIMER_WHEEL_H_
