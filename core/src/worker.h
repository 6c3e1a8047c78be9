#ifndef TROUPE_CORE_SRC_WORKER_H_
#define TROUPE_CORE_SRC_WORKER_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <thread>

#include "core/src/linger.h"
#include "core/src/run_queue.h"
#include "core/src/thread_state.h"
#include "troupe/core/poller.h"
#include "troupe/core/time.h"

namespace troupe::internal {

class Completion;
class Dispatcher;

// One thread of a dispatcher. It outlives that thread, and may get another.
class alignas(64) Worker {
 public:
  explicit Worker(Dispatcher& dispatcher) : dispatcher_(dispatcher) {}

  Dispatcher& dispatcher() const { return dispatcher_; }

  // These two are for its own thread. What was last woken runs next, while its
  // message is in the cache, and that wakes no other thread.
  void RunNext(Runnable* work) {
    if (next_.load(std::memory_order_relaxed) == nullptr) {
      next_.store(work, std::memory_order_release);
    } else if (Runnable* displaced =
                   next_.exchange(work, std::memory_order_acq_rel)) {
      RunLater(displaced, false);
    }
  }
  void RunLater(Runnable* work, bool is_new);

  // An ask that has no alarm yet, with a reference: see Completion. Only its
  // own thread sets one, and the patrol may take it.
  Completion* young_ask() const {
    return young_ask_.load(std::memory_order_relaxed);
  }
  void set_young_ask(Completion* ask) {
    young_ask_.store(ask, std::memory_order_release);
  }
  Completion* TakeYoungAsk() {
    return young_ask() == nullptr
               ? nullptr
               : young_ask_.exchange(nullptr, std::memory_order_acquire);
  }
  void SetYoungAsksAlarm();

  // How many patrols have passed since this turn began.
  int patrols() const { return patrols_.load(std::memory_order_relaxed); }

 private:
  friend class Dispatcher;
  friend class Patrol;

  void Main();
  Runnable* Pick();
  Runnable* PickFairly();
  Runnable* TakeNext() {
    return next_.load(std::memory_order_relaxed) == nullptr
               ? nullptr
               : next_.exchange(nullptr, std::memory_order_acq_rel);
  }
  Runnable* TakeQueued();
  bool Sleep();
  Runnable* Search();
  Runnable* Steal(bool impatient);
  bool HasWork() const {
    return queue_.size() > 0 ||
           next_.load(std::memory_order_relaxed) != nullptr;
  }

  Dispatcher& dispatcher_;
  std::atomic<Runnable*> next_ = nullptr;
  std::atomic<Completion*> young_ask_ = nullptr;
  // Counts turns, so that others can see it stuck in one.
  std::atomic<uint64_t> turns_ = 0;
  std::atomic<int> patrols_ = 0;
  int streak_ = 0;  // Turns in a row from `next_`.
  unsigned picks_ = 0;
  bool ran_overdue_ = false;
  bool searching_ = false;  // Whether the dispatcher counts it as searching.
  Linger linger_;
  // The worker whose `next_` it has its eye on, and that one's turn.
  Worker* suspect_ = nullptr;
  uint64_t suspect_turns_ = 0;

  alignas(64) RunQueue queue_;

  // The dispatcher's mutex guards the rest.
  enum class State { kAbsent, kAwake, kAsleep };
  alignas(64) State state_ = State::kAbsent;
  std::condition_variable wake_;
  std::thread thread_;
  ThreadState* thread_state_ = nullptr;

  // What the patrol saw last.
  struct Sighting {
    uint64_t turns = 0;
    Instant since;
    Instant sampled;
    Duration cpu_time{};
    bool blocked = false;
    bool logged = false;
  } seen_;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_WORKER_H_
