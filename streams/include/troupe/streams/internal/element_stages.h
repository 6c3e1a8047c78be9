// Stages that work on elements as they come, and wait for nothing.
#ifndef TROUPE_STREAMS_INTERNAL_ELEMENT_STAGES_H_
#define TROUPE_STREAMS_INTERNAL_ELEMENT_STAGES_H_

#include <algorithm>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "troupe/streams/internal/operator_stage.h"
#include "troupe/streams/internal/source_stages.h"
#include "troupe/streams/stage.h"

namespace troupe::streams::internal {

// Keeps a user's function as it was given, for a restart to begin with.
template <class F>
class Restartable {
 public:
  explicit Restartable(const F& function)
      : original_(function), current_(function) {}

  F& operator*() { return *current_; }
  void Restart() { current_.emplace(original_); }

 private:
  const F original_;
  std::optional<F> current_;
};

// `step(element, appender)` pushes at most one element, and says whether to go
// on.
template <class In, class Out, class Step>
class StepStage final : public Stage<Out> {
 public:
  StepStage(const Context& context, const Source<In>& source, const Step& step)
      : step_(step), in_(context, source) {}

  void Pull(Outlet<Out>& out) override {
    in_.Request(out.demand());
    const size_t count = std::min(out.demand(), in_.size());
    typename Fifo<Out>::Appender appender(out, count);
    Step& step = *step_;
    const bool goes_on = in_.Consume(count, [&](In&& element) {
      return step(std::move(element), appender);
    });
    goes_on ? in_.PassEnding(out) : out.Complete();
  }

  bool CanResume() const override { return true; }
  void Restart() override { step_.Restart(); }

 private:
  Restartable<Step> step_;
  Inlet<In> in_;
};

template <class T>
class TakeStage final : public Stage<T> {
 public:
  TakeStage(const Context& context, const Source<T>& source, size_t count)
      : left_(count), in_(context, source) {}

  void Pull(Outlet<T>& out) override {
    if (left_ > 0) left_ -= in_.PassElements(out, left_);
    left_ > 0 ? in_.PassEnding(out) : out.Complete();
  }

 private:
  size_t left_;
  Inlet<T> in_;
};

template <class T>
class DropStage final : public Stage<T> {
 public:
  DropStage(const Context& context, const Source<T>& source, size_t count)
      : left_(count), in_(context, source) {}

  void Pull(Outlet<T>& out) override {
    if (left_ == 0) {
      in_.PassElements(out);
    } else {
      in_.Request(out.demand() > 0 ? left_ : 0);
      const size_t count = std::min(left_, in_.size());
      in_.Consume(count, [](T&&) { return true; });
      left_ -= count;
    }
    in_.PassEnding(out);
  }

 private:
  size_t left_;
  Inlet<T> in_;
};

template <class In, class Range, class F>
class MapConcatStage final : public Stage<ElementOf<Range>> {
 public:
  MapConcatStage(const Context& context, const Source<In>& source, const F& f)
      : expand_(f), in_(context, source) {}

  void Pull(Outlet<ElementOf<Range>>& out) override {
    walking_ = true;
    Continue(out);
    in_.Request(InputsFor(out.demand(), expansion_));
    while (out.demand() > 0 && !in_.empty()) {
      walking_ = false;
      element_.emplace(in_.Pop());
      range_.emplace(std::invoke(*expand_, *std::move(element_)));
      walking_ = true;
      walk_.emplace(*range_);
      expansion_ = 0;
      Continue(out);
    }
    if (!walk_ || in_.aborted()) in_.PassEnding(out);
  }

  bool CanResume() const override { return !walking_; }
  void Restart() override { expand_.Restart(); }

 private:
  void Continue(Outlet<ElementOf<Range>>& out) {
    if (!walk_) return;
    expansion_ += walk_->PushTo(out);
    if (!walk_->done()) return;
    walk_.reset();
    range_.reset();
    element_.reset();
  }

  Restartable<F> expand_;
  std::optional<In> element_;  // The range may be a view of it.
  std::optional<Range> range_;
  std::optional<Walk<Range>> walk_;
  size_t expansion_ = 1;
  bool walking_ = false;
  Inlet<In> in_;
};

// Applies `Total add(Total, T)` or `void add(Total&, T)`. With `keep`, the
// first form works on a copy, so that the total survives an exception.
template <class Total, class T, class F>
void Accumulate(Total& total, T&& element, F& add, bool keep) {
  if constexpr (std::is_invocable_r_v<Total, F&, Total, T>) {
    if constexpr (troupe::internal::Copyable<Total>()) {
      if (keep) {
        total = add(Total(total), std::forward<T>(element));
        return;
      }
    }
    total = add(std::move(total), std::forward<T>(element));
  } else {
    add(total, std::forward<T>(element));
  }
}

// Emits one total at the end. `seed()` gives the first.
template <class In, class Total, class Seed, class F>
class FoldStage final : public Stage<Total> {
 public:
  FoldStage(const Context& context, const Source<In>& source, const Seed& seed,
            const F& add)
      : seed_(seed),
        add_(add),
        supervised_(context.decider() != nullptr),
        total_(seed()),
        in_(context, source) {}

  void Pull(Outlet<Total>& out) override {
    in_.Request(out.demand() > 0 ? kUnlimited : 0);
    if constexpr (std::is_scalar_v<Total>) {
      // A local one can stay in a register.
      struct Local {
        ~Local() { home = total; }
        Total& home;
        Total total;
      } local{total_, total_};
      AddAll(local.total);
    } else {
      AddAll(total_);
    }
    if (in_.finished() && in_.ending().status.ok()) out.Push(std::move(total_));
    in_.PassEnding(out);
  }

  bool CanResume() const override { return true; }
  void Restart() override {
    add_.Restart();
    total_ = seed_();
  }

 private:
  void AddAll(Total& total) {
    F& add = *add_;
    in_.Consume(in_.size(), [&](In&& element) {
      Accumulate(total, std::move(element), add, supervised_);
      return true;
    });
  }

  const Seed seed_;
  Restartable<F> add_;
  const bool supervised_;
  Total total_;
  Inlet<In> in_;
};

absl::Status NoElements();

template <class In, class Total, class F>
class ScanOperator final : public Operator<In, Total> {
 public:
  ScanOperator(const Total& seed, const F& add) : total_(seed), add_(add) {}

  void OnStart() override { this->Emit(total_); }
  void OnElement(In element) override {
    Accumulate(total_, std::move(element), add_, this->supervised());
    this->Emit(total_);
  }

 private:
  Total total_;
  F add_;
};

template <class T, class F>
class ReduceOperator final : public Operator<T, T> {
 public:
  explicit ReduceOperator(const F& add) : add_(add) {}

  void OnElement(T element) override {
    if (!total_) return void(total_.emplace(std::move(element)));
    Accumulate(*total_, std::move(element), add_, this->supervised());
  }
  void OnComplete() override {
    total_ ? this->Emit(*std::move(total_)) : this->Fail(NoElements());
  }
  size_t InputFor(size_t) const override { return kUnlimited; }

 private:
  F add_;
  std::optional<T> total_;
};

template <class T>
class FirstOperator final : public Operator<T, T> {
 public:
  void OnElement(T element) override {
    this->Emit(std::move(element));
    this->Complete();
  }
  void OnComplete() override { this->Fail(NoElements()); }
  size_t InputFor(size_t) const override { return 1; }
};

template <class T>
class GroupOperator final : public Operator<T, std::vector<T>> {
 public:
  GroupOperator(size_t size, Duration within) : size_(size), within_(within) {
    Require(size > 0, "a group must have room for an element");
  }

  void OnElement(T element) override {
    if (group_.empty() && within_ != kForever) this->StartTimer(within_);
    group_.push_back(std::move(element));
    if (group_.size() == size_) Flush();
  }
  void OnTimer() override { Flush(); }
  void OnComplete() override { Flush(); }

  size_t InputFor(size_t demand) const override {
    return size_ > kUnlimited / demand ? kUnlimited
                                       : demand * size_ - group_.size();
  }

 private:
  void Flush() {
    this->CancelTimer();
    if (!group_.empty()) this->Emit(std::exchange(group_, {}));
  }

  const size_t size_;
  const Duration within_;
  std::vector<T> group_;
};

// Runs its input under another Decider.
template <class T>
class SuperviseStage final : public Stage<T> {
 public:
  SuperviseStage(const Context& context, const Source<T>& source,
                 Decider decider)
      : decider_(std::move(decider)), in_(context.With(&decider_), source) {}

  void Pull(Outlet<T>& out) override {
    in_.PassElements(out);
    in_.PassEnding(out);
  }

 private:
  const Decider decider_;
  Inlet<T> in_;
};

using EndCallback = std::function<void(const absl::Status&)>;

// Calls `callback` with Cancelled, and logs what it throws.
void ReportCancellation(const Context& context, const EndCallback& callback);

template <class T>
class OnEndStage final : public Stage<T> {
 public:
  OnEndStage(const Context& context, const Source<T>& source,
             EndCallback callback)
      : context_(context),
        callback_(std::move(callback)),
        in_(context, source) {}
  ~OnEndStage() override {
    in_.Cancel();
    if (callback_) ReportCancellation(context_, callback_);
  }

  void Pull(Outlet<T>& out) override {
    in_.PassElements(out);
    if (in_.finished()) std::exchange(callback_, nullptr)(in_.ending().status);
    in_.PassEnding(out);
  }

 private:
  const Context context_;
  EndCallback callback_;
  Inlet<T> in_;
};

}  // namespace troupe::streams::internal

#endif  // TROUPE_STREAMS_INTERNAL_ELEMENT_STAGES_H_
