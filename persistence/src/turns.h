#ifndef TROUPE_PERSISTENCE_SRC_TURNS_H_
#define TROUPE_PERSISTENCE_SRC_TURNS_H_

#include <cstddef>
#include <deque>
#include <memory>

#include "troupe/core/future.h"
#include "troupe/core/mutex.h"

namespace troupe::persistence {

// Lets a limited number of callers go at once, in order. Thread-safe.
class Turns : public std::enable_shared_from_this<Turns> {
 public:
  // Dropping it ends the turn.
  using Turn = std::shared_ptr<void>;

  explicit Turns(size_t limit) : limit_(limit) {}

  Future<Turn> Take();

  size_t running() const;
  size_t waiting() const;

 private:
  void Grant();

  const size_t limit_;
  mutable Mutex mutex_;
  std::deque<Promise<Turn>> waiting_ ABSL_GUARDED_BY(mutex_);
  size_t running_ ABSL_GUARDED_BY(mutex_) = 0;
  bool granting_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace troupe::persistence

#endif  // TROUPE_PERSISTENCE_SRC_TURNS_H_
