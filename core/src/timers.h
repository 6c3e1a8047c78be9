#ifndef TROUPE_CORE_SRC_TIMERS_H_
#define TROUPE_CORE_SRC_TIMERS_H_

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "core/src/timer_wheel.h"
#include "troupe/core/deadline.h"
#include "troupe/core/time.h"

namespace troupe::internal {

// Threads spread over this many copies of what they would contend for.
inline constexpr int kStripes = 8;
int StripeOfThisThread();

// A system's clock and alarms, and the thread that rings them. While workers
// are awake, that thread also patrols them every millisecond. Thread-safe.
class Timers {
 public:
  // `patrol` says whether any worker is awake. With none, the clock is virtual
  // and there is no thread.
  explicit Timers(std::function<bool(Instant)> patrol);

  static constexpr Duration kLongTimeout = std::chrono::seconds(1);

  Instant Now() const;

  // False once stopped.
  bool Set(Alarm& alarm, Instant deadline);

  // Reads a cheaper clock for a long timeout, which may then be 20 ms late.
  bool SetTimeout(Alarm& alarm, Duration timeout);

  // Says that a worker has woken.
  void StartPatrol();

  // Ends the thread, and rings what is left as not expired.
  void Stop();

  // Moves the virtual clock towards `limit`, as far as the first alarms, and
  // rings them. False if there were none.
  bool RingNext(Instant limit);

 private:
  // Rings what is due, and returns when to look again.
  Tick Ring(Tick now, bool* any);
  void Loop();
  void WakeBy(Tick tick);

  const std::function<bool(Instant)> patrol_;
  std::atomic<Instant> virtual_now_ = Instant();
  std::array<TimerWheel, kStripes> wheels_;

  // When the thread will next look at the wheels: 0 while it patrols, and never
  // while it works that out. So an alarm that it misses wakes it.
  std::atomic<Tick> next_look_ = kNeverTick;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool woken_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_TIMERS_H_
