// What a stage may use of the actor that runs it.
#ifndef TROUPE_STREAMS_CONTEXT_H_
#define TROUPE_STREAMS_CONTEXT_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "troupe/core/deadline.h"
#include "troupe/core/mutex.h"
#include "troupe/core/system.h"
#include "troupe/streams/options.h"

namespace troupe::streams {

template <class T>
class Source;

namespace internal {

// Tells whoever pulls some stages that another pull is worth while.
class Signal : public RefCounted {
 public:
  // From any thread.
  virtual void Wake() = 0;

  // The rest is for the stream's actor.
  void WakeAt(const ActorSystem& system, Instant time);
  void CancelTimer() { timer_.Cancel(); }

  bool again = false;

 private:
  Timer timer_;
  Instant timer_due_ = Instant::min();
};

// The actor that runs stages, as they see it.
class Runner {
 public:
  virtual Spawner& spawner() = 0;
  virtual std::string Path() const = 0;
  virtual Future<Done> Block(absl::AnyInvocable<absl::Status()> work) = 0;
  virtual void StartTask(Task<> task) = 0;
  // Runs `root` in a child actor. This one outlasts it, so `root` must end once
  // the stages here are gone.
  virtual void Fork(Source<Done> root, const std::string& dispatcher) = 0;

  ActorSystem* system = nullptr;
  size_t batch = 1;
  bool saturated = false;  // Some stage gave a whole batch in this pass.

 protected:
  ~Runner() = default;
};

// Throws InvalidArgument unless `condition` holds.
void Require(bool condition, const char* complaint);

}  // namespace internal

// Has a stage pulled again. Thread-safe, and harmless after the stream's end.
class Waker {
 public:
  Waker() = default;
  explicit Waker(internal::Signal* signal) : signal_(signal) {}

  void Wake() const {
    if (signal_) signal_->Wake();
  }

 private:
  RefPtr<internal::Signal> signal_;
};

// Cheap to copy, and valid for as long as the stage that it was given to. Use
// it only in that stage's constructor, Pull and destructor.
class Context {
 public:
  Context(internal::Runner* runner, internal::Signal* signal,
          const Decider* decider)
      : runner_(runner), signal_(signal), decider_(decider) {}

  ActorSystem& system() const { return *runner_->system; }
  // Starts actors that stop with the stream.
  Spawner& spawner() const { return runner_->spawner(); }
  Instant Now() const { return system().Now(); }

  // The most elements that an inlet takes in at once, at present.
  size_t batch() const { return runner_->batch; }

  Waker waker() const { return Waker(signal_); }
  // Asks for a Pull at `time`. Ask again in each Pull before that.
  void WakeAt(Instant time) const { signal_->WakeAt(system(), time); }
  // Asks for another Pull at once. Moving an element does so too.
  void PullAgain() const { signal_->again = true; }

  // Runs `work` on the pool for blocking calls. The stream's result waits for
  // it, but the stage may be gone before it ends.
  Future<Done> RunBlocking(absl::AnyInvocable<absl::Status()> work) const {
    return runner_->Block(std::move(work));
  }

  // For Troupe's own stages.
  internal::Runner& runner() const { return *runner_; }
  const Decider& decider() const { return *decider_; }
  Context With(const Decider* decider) const {
    return Context(runner_, signal_, decider);
  }
  Context With(internal::Signal* signal) const {
    return Context(runner_, signal, decider_);
  }

 private:
  internal::Runner* runner_;
  internal::Signal* signal_;
  const Decider* decider_;
};

// A Future that a stage waits for, one at a time.
template <class T>
class Pending {
 public:
  // Whether one has been started, and its result not yet taken.
  explicit operator bool() const { return slot_ != nullptr; }

  // The stage is pulled again when the result has come.
  void Start(const Context& context, Future<T> future) {
    slot_ = std::make_shared<Slot>();
    future.Then(
        [slot = slot_, waker = context.waker()](absl::StatusOr<T> result) {
          slot->result.emplace(std::move(result));
          slot->ready.store(true, std::memory_order_release);
          waker.Wake();
        });
  }

  // The result, if it has come.
  std::optional<absl::StatusOr<T>> Take() {
    if (!slot_ || !slot_->ready.load(std::memory_order_acquire)) return {};
    return std::move(std::exchange(slot_, nullptr)->result);
  }

 private:
  struct Slot {
    std::atomic<bool> ready = false;  // Publishes `result`.
    std::optional<absl::StatusOr<T>> result;
  };

  std::shared_ptr<Slot> slot_;
};

}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_CONTEXT_H_
