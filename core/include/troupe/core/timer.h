#ifndef TROUPE_CORE_TIMER_H_
#define TROUPE_CORE_TIMER_H_

#include <utility>

#include "troupe/core/ref_counted.h"

namespace troupe {

// A handle to something that ActorSystem::After or Every has scheduled.
// Dropping it cancels nothing.
class Timer {
 public:
  class State : public RefCounted {
   public:
    virtual bool Cancel() = 0;
  };

  Timer() = default;
  explicit Timer(RefPtr<State> state) : state_(std::move(state)) {}

  // True if this call prevented a run. A run that has begun is not awaited.
  // Thread-safe.
  bool Cancel() const { return state_ && state_->Cancel(); }

 private:
  RefPtr<State> state_;
};

}  // namespace troupe

#endif  // TROUPE_CORE_TIMER_H_
