#ifndef TROUPE_CORE_SRC_POLLERS_H_
#define TROUPE_CORE_SRC_POLLERS_H_

#include <map>
#include <mutex>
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
  void GiveThread(Poller& guest);

  // Call it before the pool stops.
  void ReleaseWorkers();

 private:
  void StartThread(Poller& guest);
  void MoveGuestOffWorkers();  // Needs `workers_mutex_`.

  Dispatcher& pool_;

  // Guards the next three. It is held while a Poll is waited for.
  std::mutex workers_mutex_;
  bool has_workers_;
  // The workers have one of these two at most.
  Poller* own_ = nullptr;
  Poller* guest_ = nullptr;

  Mutex threads_mutex_;
  std::map<Poller*, std::jthread> threads_ ABSL_GUARDED_BY(threads_mutex_);
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_POLLERS_H_
