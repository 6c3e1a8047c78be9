// Stages that make up for a difference in pace, or watch the time.
#ifndef TROUPE_STREAMS_INTERNAL_PACING_STAGES_H_
#define TROUPE_STREAMS_INTERNAL_PACING_STAGES_H_

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include "troupe/streams/internal/element_stages.h"
#include "troupe/streams/stage.h"

namespace troupe::streams::internal {

absl::Status OverflowError(size_t capacity);

// Adds an element by one of the strategies that drop, and says how many it did.
template <class T>
size_t PushOrDrop(Fifo<T>& held, T element, size_t capacity,
                  Overflow overflow) {
  const size_t before = held.size();
  if (before >= capacity) {
    if (overflow == Overflow::kDropNew) return 1;
    if (overflow == Overflow::kDropHead) held.Pop();
    if (overflow == Overflow::kDropTail) held.DropNewest();
    if (overflow == Overflow::kDropBuffer) held.Clear();
  }
  held.Push(std::move(element));
  return before + 1 - held.size();
}

template <class T>
class BufferStage final : public Stage<T> {
 public:
  BufferStage(const Context& context, const Source<T>& source, size_t capacity,
              Overflow overflow)
      : capacity_(capacity), overflow_(overflow), in_(context, source) {
    Require(capacity > 0, "a buffer must have room for an element");
  }

  void Pull(Outlet<T>& out) override {
    // A batch must not overflow it while the consumer keeps up.
    const bool stalled = out.demand() == 0;
    held_.MoveTo(out, out.demand());
    const size_t room = capacity_ - held_.size();
    const bool overflows = stalled && overflow_ != Overflow::kBackpressure;
    in_.Request(overflows ? kUnlimited : std::max(room, out.demand()));
    in_.MoveTo(out, out.demand());
    in_.MoveTo(held_, room);
    while (overflows && !in_.empty()) {
      if (overflow_ == Overflow::kFail)
        return out.Abort(OverflowError(capacity_));
      PushOrDrop(held_, in_.Pop(), capacity_, overflow_);
    }
    if (held_.empty() || in_.aborted()) in_.PassEnding(out);
  }

 private:
  const size_t capacity_;
  const Overflow overflow_;
  Fifo<T> held_;
  Inlet<T> in_;
};

template <class In, class Total, class Seed, class F>
class ConflateStage final : public Stage<Total> {
 public:
  ConflateStage(const Context& context, const Source<In>& source,
                const Seed& seed, const F& add)
      : seed_(seed),
        add_(add),
        supervised_(context.decider() != nullptr),
        in_(context, source) {}

  void Pull(Outlet<Total>& out) override {
    const bool stalled = out.demand() == 0;
    if (!stalled && total_) {
      out.Push(*std::move(total_));
      total_.reset();
    }
    in_.Request(stalled ? kUnlimited : out.demand());
    while (out.demand() > 0 && !in_.empty()) out.Push(seed_(in_.Pop()));
    while (stalled && !in_.empty()) {
      if (total_) {
        Accumulate(*total_, in_.Pop(), *add_, supervised_);
      } else {
        total_.emplace(seed_(in_.Pop()));
      }
    }
    if (!total_ || in_.aborted()) in_.PassEnding(out);
  }

  bool CanResume() const override { return true; }
  void Restart() override {
    add_.Restart();
    total_.reset();
  }

 private:
  Seed seed_;
  Restartable<F> add_;
  const bool supervised_;
  std::optional<Total> total_;
  Inlet<In> in_;
};

class TokenBucket {
 public:
  TokenBucket(Rate rate, Instant now);

  const Rate& rate() const { return rate_; }
  size_t Available(Instant now);
  void Spend(size_t tokens) { tokens_ -= tokens; }
  Instant NextToken() const;
  absl::Status Exceeded() const;

 private:
  const Rate rate_;
  const size_t burst_;
  size_t tokens_;
  // Towards the next token, which takes `rate_.per`. It gains `rate_.elements`
  // times as fast as time passes, so that nothing is rounded.
  Duration progress_{};
  Instant counted_;
};

template <class T>
class ThrottleStage final : public Stage<T> {
 public:
  ThrottleStage(const Context& context, const Source<T>& source, Rate rate)
      : context_(context), bucket_(rate, context.Now()), in_(context, source) {}

  void Pull(Outlet<T>& out) override {
    const size_t tokens = bucket_.Available(context_.Now());
    if (bucket_.rate().enforce) {
      in_.Request(out.demand());
      bucket_.Spend(in_.MoveTo(out, std::min(tokens, out.demand())));
      if (out.demand() > 0 && !in_.empty()) out.Fail(bucket_.Exceeded());
    } else {
      // One is read ahead, so that the end need not wait for a token.
      in_.Request(std::min(out.demand(), std::max<size_t>(tokens, 1)));
      bucket_.Spend(in_.MoveTo(out, std::min(tokens, out.demand())));
      if (out.demand() > 0 && !in_.empty())
        context_.WakeAt(bucket_.NextToken());
    }
    in_.PassEnding(out);
  }

 private:
  const Context context_;
  TokenBucket bucket_;
  Inlet<T> in_;
};

class Watchdog {
 public:
  enum class Kind { kInitial, kIdle, kBackpressure, kCompletion };

  Watchdog(const Context& context, Kind kind, Duration limit);

  // Takes note of a pull. Fails once the limit has passed.
  absl::Status Check(bool had_demand, bool moved);

 private:
  const Context context_;
  const Kind kind_;
  const Duration limit_;
  std::optional<Instant> deadline_;
};

template <class T>
class TimeoutStage final : public Stage<T> {
 public:
  TimeoutStage(const Context& context, const Source<T>& source,
               Watchdog::Kind kind, Duration limit)
      : watchdog_(context, kind, limit), in_(context, source) {}

  void Pull(Outlet<T>& out) override {
    const bool had_demand = out.demand() > 0;
    const bool moved = in_.PassElements(out) > 0;
    in_.PassEnding(out);
    absl::Status status = watchdog_.Check(had_demand, moved);
    if (!status.ok()) out.Abort(std::move(status));
  }

 private:
  Watchdog watchdog_;
  Inlet<T> in_;
};

}  // namespace troupe::streams::internal

#endif  // TROUPE_STREAMS_INTERNAL_PACING_STAGES_H_
