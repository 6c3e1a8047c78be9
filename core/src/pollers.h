#ifndef TROUPE_CORE_SRC_POLLERS_H_
#define TROUPE_CORE_SRC_POLLERS_H_

#include <map>
#include <thread>

#include "core/src/dispatcher.h"
#include "troupe/core/mutex.h"
#include "troupe/core/poller.h"

namespace troupe::internal {

// Decides who attends to each of a system's pollers, since the workers can wait
// on only one. The system's own comes before any guest. Thread-safe.
class Pollers {
 public:
  explicit Pollers(Dispatcher& pool)
      : pool_(pool), has_workers_(pool.shape().parallelism > 0) {}

  // Null removes it. Like RemoveGuest, it waits until no thread is inside.
  void SetOwn(Poller* poller);
  void AddGuest(Poller& guest);
  void RemoveGuest(Poller& guest);

  // Call it before the pool stops.
  void ReleaseWorkers();

 private:
  void StartThread(Poller& guest) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void MoveGuestOffWorkers() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Dispatcher& pool_;
  Mutex mutex_;
  bool has_workers_ ABSL_GUARDED_BY(mutex_);
  // The workers have one of these two at most.
  Poller* own_ ABSL_GUARDED_BY(mutex_) = nullptr;
  Poller* guest_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::map<Poller*, std::jthread> other_guests_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_POLLERS_H_
