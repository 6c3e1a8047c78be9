#ifndef TROUPE_CLUSTER_SRC_INBOX_H_
#define TROUPE_CLUSTER_SRC_INBOX_H_

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "troupe/core/mutex.h"
#include "troupe/core/time.h"

namespace troupe::membership {

// Work for the membership thread. Thread-safe, and shared with those who may
// post after that thread has ended.
class Inbox {
 public:
  using Task = std::function<void()>;

  // A task with a `weight` in bytes is a packet, and is lost if too many wait.
  void Post(Task task, size_t weight = 0) {
    Lock lock(mutex_);
    if (closed_ || (weight > 0 && weight_ > kMaxWeight)) return;
    weight_ += weight;
    tasks_.push_back(std::move(task));
    ready_.notify_one();
  }

  void Close() {
    Lock lock(mutex_);
    closed_ = true;
    ready_.notify_one();
  }

  // Waits up to `limit` for tasks. False once closed.
  bool Take(Duration limit, std::vector<Task>& tasks) {
    tasks.clear();
    Lock lock(mutex_);
    if (tasks_.empty() && !closed_) ready_.wait_for(mutex_, limit);
    tasks.swap(tasks_);
    weight_ = 0;
    return !closed_;
  }

 private:
  static constexpr size_t kMaxWeight = 32 << 20;

  Mutex mutex_;
  std::condition_variable_any ready_;
  std::vector<Task> tasks_ ABSL_GUARDED_BY(mutex_);
  size_t weight_ ABSL_GUARDED_BY(mutex_) = 0;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_INBOX_H_
