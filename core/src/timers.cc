#include "core/src/timers.h"

#include <pthread.h>

#include <algorithm>
#include <ctime>
#include <tuple>
#include <utility>
#include <vector>

namespace troupe::internal {
namespace {

using std::chrono::milliseconds;

// Linux updates its coarse clock at least this often.
constexpr milliseconds kCoarseClockLag(10);
// Patrols outlast work by this many ticks, so that a trickle of messages does
// not wake the thread for each.
constexpr int kPatrolLinger = 3;

Tick TickAtOrBefore(Instant time) {
  return std::chrono::floor<milliseconds>(time.time_since_epoch()).count();
}

}  // namespace

int StripeOfThisThread() {
  static std::atomic<unsigned> threads = 0;
  constinit thread_local int stripe = -1;
  if (stripe < 0) stripe = static_cast<int>(threads++ % kStripes);
  return stripe;
}

Timers::Timers(std::function<bool(Instant)> patrol)
    : patrol_(std::move(patrol)) {
  if (patrol_) thread_ = std::thread([this] { Loop(); });
}

Instant Timers::Now() const {
  return patrol_ ? Instant(std::chrono::steady_clock::now())
                 : virtual_now_.load();
}

bool Timers::Set(Alarm& alarm, Instant deadline) {
  const Tick tick = TickAtOrBefore(deadline - Duration(1)) + 1;
  TimerWheel* wheel =
      alarm.wheel != nullptr ? alarm.wheel : &wheels_[StripeOfThisThread()];
  if (!wheel->Set(alarm, tick)) return false;
  WakeBy(tick);
  return true;
}

bool Timers::SetTimeout(Alarm& alarm, Duration timeout) {
  if (!patrol_ || timeout < kLongTimeout) {
    return Set(alarm, Deadline(Now(), timeout));
  }
  timespec coarse;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &coarse);
  const Instant now(std::chrono::seconds(coarse.tv_sec) +
                    Duration(coarse.tv_nsec) + kCoarseClockLag);
  return Set(alarm, Deadline(now, timeout));
}

void Timers::StartPatrol() { WakeBy(0); }

void Timers::WakeBy(Tick tick) {
  if (tick >= next_look_.load()) return;
  {
    std::lock_guard lock(mutex_);
    woken_ = true;
    next_look_ = 0;
  }
  wake_.notify_one();
}

void Timers::Stop() {
  {
    std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
  std::vector<DueAlarm> left;
  for (TimerWheel& wheel : wheels_) wheel.Close(left);
  for (DueAlarm& alarm : left) alarm.ring(*alarm.owner, false);
}

Tick Timers::Ring(Tick now, bool* any) {
  std::vector<DueAlarm> due;
  Tick next = kNeverTick;
  for (TimerWheel& wheel : wheels_)
    next = std::min(next, wheel.Advance(now, due));
  std::ranges::sort(due, {}, [](const DueAlarm& alarm) {
    return std::pair(alarm.tick, alarm.sequence);
  });
  for (DueAlarm& alarm : due) alarm.ring(*alarm.owner, true);
  *any = !due.empty();
  return next;
}

bool Timers::RingNext(Instant limit) {
  while (true) {
    bool any = false;
    const Tick next = Ring(TickAtOrBefore(Now()), &any);
    if (any) return true;
    if (next > TickAtOrBefore(limit)) {
      if (limit != Instant::max()) virtual_now_ = std::max(limit, Now());
      return false;
    }
    virtual_now_ = Instant(milliseconds(next));
  }
}

void Timers::Loop() {
  pthread_setname_np(pthread_self(), "troupe-timers");
  int linger = 0;
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (std::exchange(woken_, false)) linger = kPatrolLinger;
    if (linger == 0) next_look_ = kNeverTick;
    lock.unlock();

    const Instant now = Now();
    bool any = false;
    // An hour keeps the far future from overflowing the wait.
    Tick next = std::min(Ring(TickAtOrBefore(now), &any),
                         TickAtOrBefore(now + std::chrono::hours(1)));
    const bool patrolling = linger > 0;
    linger = patrol_(now) ? kPatrolLinger : std::max(linger - 1, 0);

    lock.lock();
    if (patrolling || linger > 0) {
      next = TickAtOrBefore(now) + 1;
      next_look_ = 0;
    } else if (!woken_) {
      next_look_ = next;
    }
    wake_.wait_until(lock, Instant(milliseconds(next)),
                     [this] { return woken_ || stopping_; });
  }
}

}  // namespace troupe::internal
