// Locks with thread-safety annotations. absl::Mutex is avoided because a
// packaged Abseil reports false races under ThreadSanitizer.
#ifndef TROUPE_CORE_MUTEX_H_
#define TROUPE_CORE_MUTEX_H_

#include <atomic>
#include <mutex>

#include "absl/base/thread_annotations.h"

namespace troupe {

// Waits with std::condition_variable_any.
class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

// One byte, and one atomic operation for each use. For short sections that
// never block. A waiter soon yields its core, in case the holder lost its own.
class ABSL_LOCKABLE SpinLock {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    if (held_.exchange(true, std::memory_order_acquire)) Contend();
  }
  void unlock() ABSL_UNLOCK_FUNCTION() {
    held_.store(false, std::memory_order_release);
  }

 private:
  void Contend();

  std::atomic<bool> held_ = false;
};

// Holds a Mutex or a SpinLock for a scope.
template <class Lockable>
class ABSL_SCOPED_LOCKABLE Lock {
 public:
  explicit Lock(Lockable& lockable) ABSL_EXCLUSIVE_LOCK_FUNCTION(lockable)
      : lockable_(lockable) {
    lockable_.lock();
  }
  ~Lock() ABSL_UNLOCK_FUNCTION() { lockable_.unlock(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  Lockable& lockable_;
};

}  // namespace troupe

#endif  // TROUPE_CORE_MUTEX_H_
