#include "persistence/src/turns.h"

#include <utility>

namespace troupe::persistence {

Future<Turns::Turn> Turns::Take() {
  Promise<Turn> promise;
  Future<Turn> turn = promise.GetFuture();
  {
    Lock lock(mutex_);
    waiting_.push_back(std::move(promise));
  }
  Grant();
  return turn;
}

// A turn that nobody awaits any more ends at once, and so comes back here. Only
// one caller loops, which keeps the stack flat.
void Turns::Grant() {
  mutex_.lock();
  if (!std::exchange(granting_, true)) {
    while (running_ < limit_ && !waiting_.empty()) {
      ++running_;
      {
        Promise<Turn> next = std::move(waiting_.front());
        waiting_.pop_front();
        mutex_.unlock();
        next.Set(Turn(nullptr, [self = shared_from_this()](void*) {
          {
            Lock lock(self->mutex_);
            --self->running_;
          }
          self->Grant();
        }));
      }
      mutex_.lock();
    }
    granting_ = false;
  }
  mutex_.unlock();
}

size_t Turns::running() const {
  Lock lock(mutex_);
  return running_;
}

size_t Turns::waiting() const {
  Lock lock(mutex_);
  return waiting_.size();
}

}  // namespace troupe::persistence
