// ActorSystem::After and Every.
#include <algorithm>
#include <utility>

#include "core/src/runtime.h"
#include "troupe/core/system.h"

namespace troupe {
namespace {

using internal::Alarm;
using internal::Runtime;

// Holds a reference to itself while its alarm is set.
class ScheduledCall final : public Timer::State {
 public:
  static Timer Start(Runtime& runtime, Duration delay, bool repeats,
                     absl::AnyInvocable<void()> run) {
    auto call = MakeRef<ScheduledCall>(runtime, delay, repeats, std::move(run));
    call->Retain();
    if (!call->Arm()) call->End();
    return Timer(std::move(call));
  }

  ScheduledCall(Runtime& runtime, Duration delay, bool repeats,
                absl::AnyInvocable<void()> run)
      : runtime_(runtime),
        delay_(delay),
        repeats_(repeats),
        due_(runtime.timers().Now()),
        run_(std::move(run)) {}

  bool Cancel() override {
    {
      Lock lock(lock_);
      if (std::exchange(over_, true)) return false;
      // If it is ringing, Ring ends it.
      if (!alarm_.wheel->Cancel(alarm_)) return true;
    }
    End();
    return true;
  }

 private:
  bool Arm() {
    Lock lock(lock_);
    // Runs that were missed are skipped.
    due_ = std::max(Deadline(due_, delay_), runtime_->timers().Now());
    over_ = over_ || !runtime_->timers().Set(alarm_, due_);
    return !over_;
  }

  void Ring(bool expired) {
    bool run = false;
    {
      Lock lock(lock_);
      run = expired && !over_;
      over_ = !run || !repeats_;
    }
    if (run) {
      internal::CallbackScope scope;
      run_();
    }
    if (!Arm()) End();
  }

  void End() {
    run_ = nullptr;
    Release();
  }

  const internal::RuntimePin runtime_;
  const Duration delay_;
  const bool repeats_;
  SpinLock lock_;
  bool over_ ABSL_GUARDED_BY(lock_) = false;
  Instant due_ ABSL_GUARDED_BY(lock_);
  absl::AnyInvocable<void()> run_;
  Alarm alarm_{.ring =
                   [](RefCounted& self, bool expired) {
                     static_cast<ScheduledCall&>(self).Ring(expired);
                   },
               .owner = this};
};

}  // namespace

Timer ActorSystem::After(Duration delay, absl::AnyInvocable<void()> run) const {
  return ScheduledCall::Start(*runtime_, delay, false, std::move(run));
}

Timer ActorSystem::Every(Duration interval,
                         absl::AnyInvocable<void()> run) const {
  return ScheduledCall::Start(
      *runtime_, std::max<Duration>(interval, std::chrono::milliseconds(1)),
      true, std::move(run));
}

}  // namespace troupe
