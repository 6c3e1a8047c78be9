// The pieces of a running stream. For an operator of your own, operator.h is
// simpler; a Stage can also be a source, have many inputs, and wait for things.
#ifndef TROUPE_STREAMS_STAGE_H_
#define TROUPE_STREAMS_STAGE_H_

#include <algorithm>
#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "troupe/streams/context.h"
#include "troupe/streams/fifo.h"

namespace troupe::streams {

inline constexpr size_t kUnlimited = std::numeric_limits<size_t>::max();

// How a stage's output ends.
struct Ending {
  absl::Status status;  // OK for completion.
  // It overtakes the elements that are on their way, which are dropped. Any
  // other ending keeps its place behind them.
  bool abrupt = false;
};

// Where a stage puts its elements. Only the first ending counts.
template <class T>
class Outlet : public Fifo<T> {
 public:
  // How many more are wanted now. Any beyond that wait here.
  size_t demand() const {
    return wanted_ > this->size() ? wanted_ - this->size() : 0;
  }

  bool ended() const { return ending_.has_value(); }
  void End(Ending ending) {
    if (!ended()) ending_ = std::move(ending);
  }
  void Complete() { End({}); }
  void Fail(absl::Status error) { End({std::move(error)}); }
  void Abort(absl::Status error) { End({std::move(error), /*abrupt=*/true}); }

 private:
  template <class>
  friend class Inlet;

  size_t wanted_ = 0;
  std::optional<Ending> ending_;
};

namespace internal {

class AnyStage {
 public:
  AnyStage() = default;
  AnyStage(const AnyStage&) = delete;
  virtual ~AnyStage() = default;

  // Whether the exception that has just left Pull was one element's fault, so
  // that supervision may let the stage go on without that element.
  virtual bool CanResume() const { return false; }
  // Clears the stage's state, for Directive::kRestart.
  virtual void Restart() {}
};

// Makes the stages for one run of a Source.
class Plan : public RefCounted {
 public:
  virtual AnyStage* Open(const Context& context) const = 0;
};

template <class Function>
class PlanOf final : public Plan {
 public:
  explicit PlanOf(Function open) : open_(std::move(open)) {}
  AnyStage* Open(const Context& context) const override {
    return open_(context);
  }

 private:
  const Function open_;
};

// Call these in a catch block. Supervise gives OK if the stage is to go on.
absl::Status CaughtError();
absl::Status Supervise(const Context& context, AnyStage& stage);

}  // namespace internal

// One step of one run. The stream's actor pulls the last stage, which pulls
// those before it through its Inlets, all in one call. A stage is destroyed as
// soon as it has ended or is no longer wanted, which cancels its inputs.
template <class T>
class Stage : public internal::AnyStage {
 public:
  using Output = T;

  // Gives what is ready, up to `out.demand()`, and never blocks. It is also
  // called with no demand, and must then too call Request on each Inlet, so
  // that timers and endings get through. Calls go on for as long as elements
  // move, and start again when a Waker says so. An exception fails the stream.
  virtual void Pull(Outlet<T>& out) = 0;
};

// Runs a Source as a stage's input, and holds what that has given.
template <class T>
class Inlet {
 public:
  Inlet(const Context& context, const Source<T>& source) : context_(context) {
    context.PullAgain();
    try {
      stage_.reset(static_cast<Stage<T>*>(source.plan().Open(context)));
    } catch (...) {
      held_.Fail(internal::CaughtError());
    }
  }

  // Pulls once, so as to hold up to `wanted` elements, and at most a batch.
  void Request(size_t wanted) {
    if (!stage_) return;
    const size_t before = held_.size();
    held_.wanted_ = std::min(wanted, context_.batch());
    try {
      stage_->Pull(held_);
    } catch (...) {
      const absl::Status error = internal::Supervise(context_, *stage_);
      if (!error.ok()) held_.Fail(error);
    }
    if (held_.size() > before) {
      context_.PullAgain();
      if (held_.size() >= context_.batch()) context_.runner().saturated = true;
    }
    if (held_.ended()) Close();
  }

  size_t size() const { return held_.size(); }
  bool empty() const { return held_.empty(); }
  const T& front() { return held_[0]; }

  // As in Fifo.
  T Pop() { return elements().Pop(); }
  template <class Each>
  bool Consume(size_t count, Each&& each) {
    return count == 0 || elements().Consume(count, each);
  }
  size_t MoveTo(Fifo<T>& other, size_t most) {
    const size_t count = std::min(most, size());
    if (count > 0) elements().MoveTo(other, count);
    return count;
  }

  // Whether the source has ended, and all its elements have been taken.
  bool finished() const { return held_.ended() && empty(); }
  bool aborted() const { return held_.ended() && ending().abrupt; }
  const Ending& ending() const { return *held_.ending_; }

  // Ends `out` in the same way, once this has finished.
  template <class U>
  void PassEnding(Outlet<U>& out) const {
    if (finished()) out.End(ending());
  }

  // Requests up to `most` of what `out` wants, and moves it there.
  size_t PassElements(Outlet<T>& out, size_t most = kUnlimited) {
    most = std::min(most, out.demand());
    Request(most);
    return MoveTo(out, most);
  }

  // Stops the source, and drops what is held. It then counts as completed.
  void Cancel() {
    held_.Clear();
    held_.Complete();
    if (stage_) Close();
  }

 private:
  Fifo<T>& elements() {
    context_.PullAgain();
    return held_;
  }

  void Close() {
    stage_.reset();
    if (aborted()) held_.Clear();
    context_.PullAgain();
  }

  const Context context_;
  Outlet<T> held_;
  std::unique_ptr<Stage<T>> stage_;
};

// A Source whose every run makes an `S(context, args...)`, which is a Stage.
template <class S, class... Args>
Source<typename S::Output> MakeSource(Args... args) {
  auto open = [... args = std::move(args)](const Context& context) {
    return new S(context, args...);
  };
  return Source<typename S::Output>(
      MakeRef<internal::PlanOf<decltype(open)>>(std::move(open)));
}

}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_STAGE_H_
