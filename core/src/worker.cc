#include "core/src/worker.h"

#include <pthread.h>

#include <chrono>
#include <utility>

#include "core/src/completion.h"
#include "core/src/dispatcher.h"
#include "core/src/runtime.h"

namespace troupe::internal {
namespace {

using std::chrono::microseconds;
using std::chrono::steady_clock;

// Keeps two actors that wake each other from starving the queue.
constexpr int kLongestStreak = 3;
// One in this many picks from the queue looks outside first.
constexpr unsigned kOutsideInterval = 8;
// How often a busy worker polls.
constexpr microseconds kPollInterval(100);
// How long a worker looks for work before it sleeps: about what waking costs.
constexpr microseconds kSearchTime(20);
// How long it lets a busy worker keep what that one will run next.
constexpr microseconds kPatience(8);

}  // namespace

void Worker::RunLater(Runnable* work, bool is_new) {
  queue_.Push(work, is_new);
  // A lone item is this worker's own next job. If it is stuck, the patrol acts.
  if (queue_.size() > 1 || next_.load(std::memory_order_relaxed) != nullptr) {
    dispatcher_.OfferWork();
  }
}

void Worker::SetYoungAsksAlarm() {
  // Failing to set it runs a callback, which may ask again.
  while (Completion* ask = TakeYoungAsk()) ask->SetAlarmLate();
}

bool Worker::Sleep() {
  SetYoungAsksAlarm();
  return dispatcher_.Sleep(*this);
}

void Worker::Main() {
  pthread_setname_np(pthread_self(), "troupe-worker");
  this_thread.worker = this;
  dispatcher_.Enrol(*this);
  const std::atomic<bool>& paused = dispatcher_.runtime().paused();
  while (Runnable* work = Pick()) {
    if (paused.load(std::memory_order_relaxed)) [[unlikely]]
      dispatcher_.WaitOutPause();
    turns_.store(turns_.load(std::memory_order_relaxed) + 1,
                 std::memory_order_relaxed);
    work->Run();
  }
  this_thread.worker = nullptr;
}

inline Runnable* Worker::Pick() {
  if (patrols() == 0 && (queue_.size() == 0 || ++streak_ <= kLongestStreak)) {
    if (Runnable* work = TakeNext()) return work;
  }
  return PickFairly();
}

Runnable* Worker::PickFairly() {
  streak_ = 0;
  if (patrols() > 0 || ++picks_ % kOutsideInterval == 0) {
    patrols_.store(0, std::memory_order_relaxed);
    if (dispatcher_.Overstaffed() && !Sleep()) return nullptr;
    dispatcher_.injected_.GiveHalf(queue_);
    if (dispatcher_.has_poller()) {
      const Instant now = steady_clock::now();
      if (now - dispatcher_.last_poll() > kPollInterval &&
          dispatcher_.Poll(now))
        linger_.NoteTraffic(now);
    }
  }
  if (Runnable* work = searching_ ? nullptr : TakeQueued()) return work;
  while (true) {
    if (Runnable* work = Search()) return work;
    if (!Sleep()) return nullptr;
  }
}

Runnable* Worker::TakeQueued() {
  Runnable* work = std::exchange(ran_overdue_, false) ? queue_.Pop() : nullptr;
  if (work != nullptr) return work;
  work = dispatcher_.overdue_.Pop();
  ran_overdue_ = work != nullptr;
  if (work == nullptr) work = queue_.Pop();
  return work != nullptr ? work : TakeNext();
}

// Returns null as a searcher still, for Sleep to end that under its lock.
Runnable* Worker::Search() {
  const bool may_linger = dispatcher_.BeginSearch(*this);
  const Instant start = steady_clock::now();
  Instant last_impatient = start;
  suspect_ = nullptr;
  for (Instant now = start;; now = steady_clock::now()) {
    dispatcher_.injected_.GiveHalf(queue_);
    if (dispatcher_.Poll(now)) linger_.NoteTraffic(now);
    Runnable* work = TakeQueued();
    const bool impatient = now == start || now - last_impatient >= kPatience;
    if (impatient) last_impatient = now;
    if (work == nullptr) work = Steal(impatient);
    if (work != nullptr) {
      dispatcher_.EndSearch(*this);
      return work;
    }
    if (!may_linger ||
        (now - start > kSearchTime && !linger_.ExpectsTraffic(now))) {
      return nullptr;
    }
    if (!linger_.Wait(now)) return nullptr;
  }
}

Runnable* Worker::Steal(bool impatient) {
  const size_t count = dispatcher_.worker_count();
  const size_t first = ++picks_;
  for (size_t i = 0; i < count; ++i) {
    Worker& victim = dispatcher_.worker((first + i) % count);
    if (&victim == this) continue;
    victim.queue_.GiveHalf(queue_);
    if (Runnable* work = queue_.Pop()) return work;
  }
  if (!impatient) return nullptr;
  if (suspect_ != nullptr &&
      suspect_->turns_.load(std::memory_order_relaxed) == suspect_turns_) {
    if (Runnable* work = suspect_->TakeNext()) return work;
  }
  suspect_ = nullptr;
  for (size_t i = 0; i < count && suspect_ == nullptr; ++i) {
    Worker& victim = dispatcher_.worker((first + i) % count);
    if (victim.next_.load(std::memory_order_relaxed) != nullptr) {
      suspect_ = &victim;
      suspect_turns_ = victim.turns_.load(std::memory_order_relaxed);
    }
  }
  return nullptr;
}

}  // namespace troupe::internal
