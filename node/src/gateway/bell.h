#ifndef TROUPE_NODE_SRC_GATEWAY_BELL_H_
#define TROUPE_NODE_SRC_GATEWAY_BELL_H_

#include <condition_variable>
#include <mutex>

#include "troupe/core/time.h"

namespace troupe::node {

// Wakes one thread. No lock is held meanwhile: the woken thread often takes its
// waker's core, and would at once have to give it back.
class Bell {
 public:
  // Ends the present Await, or else the next. Thread-safe.
  void Ring() {
    {
      std::lock_guard lock(mutex_);
      rung_ = true;
    }
    ringing_.notify_one();
  }

  void Await(Duration timeout) {
    std::unique_lock lock(mutex_);
    ringing_.wait_for(lock, timeout, [this] { return rung_; });
    rung_ = false;
  }

 private:
  std::mutex mutex_;
  std::condition_variable ringing_;
  bool rung_ = false;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_BELL_H_
