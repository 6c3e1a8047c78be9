#ifndef TROUPE_CORE_SRC_RUN_QUEUE_H_
#define TROUPE_CORE_SRC_RUN_QUEUE_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <deque>

#include "troupe/core/mutex.h"
#include "troupe/core/poller.h"

namespace troupe::internal {

// What waits for a worker. Its owner works at one end, and thieves at the
// other. Thread-safe.
//
// Woken actors take turns. New ones start newest first, so that a tree of
// actors grows depth first and stays in the cache, and thieves get its big
// branches.
class RunQueue {
 public:
  // May be stale.
  size_t size() const { return size_.load(std::memory_order_relaxed); }

  void Push(Runnable* work, bool is_new) {
    Lock lock(lock_);
    (is_new ? new_ : woken_).push_back(work);
    size_.store(size() + 1, std::memory_order_relaxed);
  }

  Runnable* Pop() {
    if (size() == 0) return nullptr;
    Lock lock(lock_);
    if (size() == 0) return nullptr;
    size_.store(size() - 1, std::memory_order_relaxed);
    ++pops_;
    if (new_.empty() || (pops_ % 2 == 1 && !woken_.empty()))
      return TakeOldest(woken_);
    if (pops_ % kOldestNewInterval == 0) return TakeOldest(new_);
    Runnable* newest = new_.back();
    new_.pop_back();
    return newest;
  }

  // Moves the older half to `thief`, up to a limit.
  void GiveHalf(RunQueue& thief) {
    if (size() == 0) return;
    Runnable* loot[kMostStolen];
    size_t woken = 0;
    size_t count = 0;
    {
      Lock lock(lock_);
      woken = std::min((woken_.size() + 1) / 2, kMostStolen);
      const size_t total = std::min(woken + (new_.size() + 1) / 2, kMostStolen);
      for (; count < total; ++count)
        loot[count] = TakeOldest(count < woken ? woken_ : new_);
      size_.store(size() - count, std::memory_order_relaxed);
    }
    Lock lock(thief.lock_);
    thief.woken_.insert(thief.woken_.end(), loot, loot + woken);
    thief.new_.insert(thief.new_.end(), loot + woken, loot + count);
    thief.size_.store(thief.size() + count, std::memory_order_relaxed);
  }

 private:
  static constexpr size_t kMostStolen = 128;
  // Keeps an endless chain of spawns from starving older ones.
  static constexpr unsigned kOldestNewInterval = 1024;

  static Runnable* TakeOldest(std::deque<Runnable*>& line) {
    Runnable* oldest = line.front();
    line.pop_front();
    return oldest;
  }

  SpinLock lock_;
  std::atomic<size_t> size_ = 0;  // Written under the lock.
  unsigned pops_ ABSL_GUARDED_BY(lock_) = 0;
  std::deque<Runnable*> woken_ ABSL_GUARDED_BY(lock_);
  std::deque<Runnable*> new_ ABSL_GUARDED_BY(lock_);
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_RUN_QUEUE_H_
