#ifndef TROUPE_CLUSTER_INTERNAL_EVENT_QUEUE_H_
#define TROUPE_CLUSTER_INTERNAL_EVENT_QUEUE_H_

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <optional>
#include <utility>
#include <vector>

#include "troupe/core/mutex.h"
#include "troupe/core/time.h"

namespace troupe::internal {

// Work for the one thread that drives a protocol. Thread-safe. Share it with
// those who may post after that thread has ended.
template <class Event>
class EventQueue {
 public:
  // An event with a `weight` in bytes is a packet, and is lost if too many
  // wait.
  void Post(Event event, size_t weight = 0) {
    {
      const Lock lock(mutex_);
      if (closed_ || (weight > 0 && weight_ > kMaxWeight)) return;
      weight_ += weight;
      events_.push_back(std::move(event));
    }
    Wake();
  }

  // Ends the wait in Take(), with no event.
  void Wake() {
    {
      const Lock lock(mutex_);
      if (std::exchange(woken_, true)) return;
    }
    changed_.notify_one();
  }

  // Drops the events that wait, and all later ones.
  void Close() {
    std::vector<Event> dropped;
    {
      const Lock lock(mutex_);
      closed_ = true;
      dropped.swap(events_);
    }
    Wake();
  }

  // Waits for events, at most for `timeout`. Null once it is closed.
  std::optional<std::vector<Event>> Take(Duration timeout) {
    const Lock lock(mutex_);
    if (!woken_) changed_.wait_for(mutex_, std::min(timeout, kLongestWait));
    if (closed_) return std::nullopt;
    woken_ = false;
    weight_ = 0;
    return std::exchange(events_, {});
  }

 private:
  static constexpr size_t kMaxWeight = 32 << 20;
  // Keeps a deadline from overflowing.
  static constexpr Duration kLongestWait = std::chrono::hours(1);

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Event> events_ ABSL_GUARDED_BY(mutex_);
  size_t weight_ ABSL_GUARDED_BY(mutex_) = 0;
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace troupe::internal

#endif  // TROUPE_CLUSTER_INTERNAL_EVENT_QUEUE_H_
