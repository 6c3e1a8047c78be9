#ifndef TROUPE_CORE_SRC_DISPATCHER_H_
#define TROUPE_CORE_SRC_DISPATCHER_H_

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <vector>

#include "core/src/crowding.h"
#include "core/src/run_queue.h"
#include "core/src/thread_state.h"
#include "core/src/worker.h"
#include "troupe/core/poller.h"

namespace troupe::internal {

class Runtime;

// A pool of work-stealing threads, started as they are needed. Thread-safe.
//
// A sleeper is woken only when no worker is searching, and a searcher that
// finds work wakes the next. Work from outside is never missed, because it is
// injected, and workers fall asleep, under one mutex. A wake-up for a worker's
// own queue may be missed: that worker will get to it, or the patrol will.
class Dispatcher {
 public:
  struct Shape {
    int parallelism;  // 0 in a manual system.
    int spares = 0;   // Further threads that may stand in for blocked ones.
    int throughput;
    bool meant_to_block = false;
    // An idle thread ends after this, but for the one that waits in the poller.
    Duration idle_lifetime = std::chrono::seconds(10);
  };

  Dispatcher(Runtime& runtime, Shape shape);

  Runtime& runtime() const { return runtime_; }
  const Shape& shape() const { return shape_; }
  int awake() const { return awake_.load(std::memory_order_relaxed); }
  // Adds all that its threads have done.
  void AddTallies(Tally::Totals& totals);

  // For an actor that a message has woken.
  void Wake(Runnable* work) {
    Worker* worker = own_worker();
    worker != nullptr ? worker->RunNext(work) : Inject(work);
  }
  // For work that should wait its turn.
  void Queue(Runnable* work, bool is_new = false) {
    Worker* worker = own_worker();
    worker != nullptr ? worker->RunLater(work, is_new) : Inject(work);
  }

  // Such work gets every other turn. It wakes nobody: the patrol does.
  void QueueOverdue(Runnable* work) { overdue_.Push(work, false); }

  void SetPoller(Poller* poller);
  // Whether each worker sleeps or waits for a pause to end.
  bool AtRest();
  void WaitOutPause();

  // See Crowding.
  void CountNetworkTime(Duration time) {
    network_time_.fetch_add(time.count(), std::memory_order_relaxed);
  }

  // While it is set no thread ends, so a pinned actor keeps its thread-locals.
  void KeepThreads(bool keep) { keeps_threads_ = keep; }

  // For a manual system. False if nothing was waiting.
  bool RunOne();

  // Finishes what is queued and joins the threads. Later work runs at once.
  void Stop();

 private:
  friend class Worker;
  friend class Patrol;

  Worker* own_worker() const {
    Worker* worker = this_thread.worker;
    return worker != nullptr && &worker->dispatcher() == this ? worker
                                                              : nullptr;
  }
  size_t worker_count() const {
    return worker_count_.load(std::memory_order_acquire);
  }
  Worker& worker(size_t index) const { return *workers_[index]; }

  bool HasSharedWork() const { return injected_.size() + overdue_.size() > 0; }
  void Inject(Runnable* work);
  // Gets a worker searching, if none is and one may be woken.
  void OfferWork() {
    if (searching_.load() == 0 && awake_.load() < allowed_.load()) {
      std::lock_guard lock(mutex_);
      WakeOne();
    }
  }
  void WakeOne();         // Needs the mutex.
  Worker* StartThread();  // Needs the mutex.

  // The rest is for workers.
  void Enrol(Worker& worker);
  bool Overstaffed() const {
    return awake_.load(std::memory_order_relaxed) >
           allowed_.load(std::memory_order_relaxed);
  }
  // False if enough others are searching.
  bool BeginSearch(Worker& worker);
  void EndSearch(Worker& worker);
  // False if the thread is to end.
  bool Sleep(Worker& worker);
  bool SleepInPoller(Worker& worker, std::unique_lock<std::mutex>& lock);
  void MarkAwake(Worker& worker);

  bool has_poller() const {
    return poller_.load(std::memory_order_relaxed) != nullptr;
  }
  Instant last_poll() const {
    return last_poll_.load(std::memory_order_relaxed);
  }
  bool PollerNeglected(Instant now) const;
  bool Poll(Instant now);

  Runtime& runtime_;
  const Shape shape_;
  // Sized once. The first `worker_count_` are set, and never change.
  std::vector<std::unique_ptr<Worker>> workers_;
  std::atomic<size_t> worker_count_ = 0;
  std::atomic<Poller*> poller_ = nullptr;
  std::atomic<bool> keeps_threads_ = false;

  alignas(64) std::atomic<int> searching_ = 0;
  std::atomic<int> awake_ = 0;   // Written under the mutex.
  std::atomic<int> paused_ = 0;  // Of those.
  std::atomic<int> allowed_;     // How many may be awake: the patrol decides.

  alignas(64) std::atomic<bool> in_poller_ =
      false;  // A lock that is only tried.
  std::atomic<Instant> last_poll_ = Instant();
  std::atomic<Duration::rep> network_time_ = 0;

  alignas(64) RunQueue injected_;
  // What was to run next on a worker that got stuck, and backlogged actors.
  RunQueue overdue_;
  std::mutex mutex_;
  std::vector<Worker*> sleepers_;
  Worker* sleeper_in_poller_ = nullptr;
  bool stopping_ = false;
  Crowding crowding_;
  Tally::Totals earlier_ = {};  // Of threads that have ended, and of RunOne.
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_DISPATCHER_H_
