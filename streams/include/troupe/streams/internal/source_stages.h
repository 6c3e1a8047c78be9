// Stages that have no input.
#ifndef TROUPE_STREAMS_INTERNAL_SOURCE_STAGES_H_
#define TROUPE_STREAMS_INTERNAL_SOURCE_STAGES_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "troupe/streams/stage.h"

namespace troupe::streams::internal {

// Throws FailedPrecondition, for a second run of `what`.
[[noreturn]] void RefuseSecondRun(const char* what);

template <class Range>
using ElementOf =
    std::iter_value_t<decltype(std::begin(std::declval<Range&>()))>;

// Goes through a range a part at a time. It moves the elements of a container,
// and copies those of a view or a const range.
template <class Range>
class Walk {
 public:
  explicit Walk(Range& range) : at_(std::begin(range)), end_(std::end(range)) {}

  bool done() const { return at_ == end_; }

  size_t PushTo(Outlet<ElementOf<Range>>& out) {
    constexpr bool kOwns = requires(Range& range) { range.clear(); } ||
                           !std::is_copy_constructible_v<ElementOf<Range>>;
    size_t count = 0;
    for (; out.demand() > 0 && !done(); ++at_, ++count) {
      if constexpr (kOwns) {
        out.Push(std::move(*at_));
      } else {
        out.Push(*at_);
      }
    }
    return count;
  }

 private:
  decltype(std::begin(std::declval<Range&>())) at_;
  decltype(std::end(std::declval<Range&>())) end_;
};

// Emits a container's elements. Unless `Range` is const it moves them, and so
// serves one run.
template <class Range>
class RangeStage final : public Stage<ElementOf<Range>> {
 public:
  struct Stock {
    explicit Stock(std::remove_const_t<Range>&& range)
        : range(std::move(range)) {}

    Range range;
    std::atomic<bool> taken = false;
  };

  static auto Of(std::remove_const_t<Range>&& range) {
    return MakeSource<RangeStage>(std::make_shared<Stock>(std::move(range)));
  }

  RangeStage(const Context&, std::shared_ptr<Stock> stock)
      : stock_(std::move(stock)), walk_(stock_->range) {
    if (!std::is_const_v<Range> && stock_->taken.exchange(true))
      RefuseSecondRun("a container of move-only elements");
  }

  void Pull(Outlet<ElementOf<Range>>& out) override {
    walk_.PushTo(out);
    if (walk_.done()) out.Complete();
  }

 private:
  const std::shared_ptr<Stock> stock_;
  Walk<Range> walk_;
};

template <class T>
class CountStage final : public Stage<T> {
 public:
  CountStage(const Context&, T from, T to) : next_(from), end_(to) {}

  void Pull(Outlet<T>& out) override {
    size_t left = out.demand();
    typename Fifo<T>::Appender appender(out, left);
    T next = next_;
    for (const T end = end_; left > 0 && next < end; --left)
      appender.Push(next++);
    next_ = next;
    if (next >= end_) out.Complete();
  }

 private:
  T next_;
  const T end_;
};

template <class T, class F>
class GenerateStage final : public Stage<T> {
 public:
  GenerateStage(const Context&, const F& next) : next_(next) {}

  void Pull(Outlet<T>& out) override {
    size_t left = out.demand();
    typename Fifo<T>::Appender appender(out, left);
    for (; left > 0; --left) {
      std::optional<T> element = next_();
      if (!element) return out.Complete();
      appender.Push(*std::move(element));
    }
  }

 private:
  F next_;
};

// Emits nothing, and ends at once or never.
template <class T>
class EmptyStage final : public Stage<T> {
 public:
  EmptyStage(const Context&, std::optional<absl::Status> status)
      : status_(std::move(status)) {}

  void Pull(Outlet<T>& out) override {
    if (status_) out.End({*status_});
  }

 private:
  const std::optional<absl::Status> status_;
};

template <class T>
class TickStage final : public Stage<T> {
 public:
  TickStage(const Context& context, Duration delay, Duration interval,
            const T& element)
      : context_(context),
        interval_(interval),
        element_(element),
        due_(Deadline(context.Now(), delay)) {
    Require(interval > Duration::zero(), "the interval must be positive");
  }

  void Pull(Outlet<T>& out) override {
    const Instant now = context_.Now();
    if (now >= due_) {
      if (out.demand() > 0) out.Push(element_);
      due_ = Deadline(now, interval_ - (now - due_) % interval_);
    }
    context_.WakeAt(due_);
  }

 private:
  const Context context_;
  const Duration interval_;
  const T element_;
  Instant due_;
};

// `next()` gives a Future of a vector, which is empty at the end.
template <class T, class F>
class PagesStage final : public Stage<T> {
 public:
  PagesStage(const Context& context, const F& next)
      : context_(context), next_(next) {}

  void Pull(Outlet<T>& out) override {
    if (std::optional<absl::StatusOr<std::vector<T>>> page = page_.Take()) {
      if (!page->ok() || (*page)->empty()) return out.End({page->status()});
      for (auto&& element : **page) out.Push(std::move(element));
    }
    if (!page_ && out.demand() > 0) page_.Start(context_, next_());
  }

 private:
  const Context context_;
  F next_;
  Pending<std::vector<T>> page_;
};

template <class T, class F>
class DeferStage final : public Stage<T> {
 public:
  DeferStage(const Context& context, const F& make)
      : make_(make), in_(context, make_(context)) {}

  void Pull(Outlet<T>& out) override {
    in_.PassElements(out);
    in_.PassEnding(out);
  }

 private:
  F make_;
  Inlet<T> in_;
};

// Each run is that of the Source that `make(context)` gives.
template <class F>
auto Deferred(F make) {
  using T = typename std::invoke_result_t<F&, const Context&>::Element;
  return MakeSource<DeferStage<T, F>>(std::move(make));
}

}  // namespace troupe::streams::internal

#endif  // TROUPE_STREAMS_INTERNAL_SOURCE_STAGES_H_
