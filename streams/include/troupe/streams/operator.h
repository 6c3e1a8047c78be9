#ifndef TROUPE_STREAMS_OPERATOR_H_
#define TROUPE_STREAMS_OPERATOR_H_

#include <algorithm>
#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>

#include "troupe/streams/stage.h"

namespace troupe::streams {
namespace internal {
template <class Op, class... Args>
class OperatorStage;
}  // namespace internal

// The base class of an operator of your own.
//
//   class Distinct : public Operator<int, int> {
//    public:
//     void OnElement(int n) override { if (seen_.insert(n).second) Emit(n); }
//    private:
//     std::set<int> seen_;
//   };
//   numbers.Via<Distinct>()
//
// Each run, and each Directive::kRestart, makes a new one. It is given elements
// only while there is demand, and may emit any number for each.
template <class In, class Out>
class Operator {
 public:
  using Input = In;
  using Output = Out;

  virtual ~Operator() = default;

  virtual void OnStart() {}
  virtual void OnElement(In element) = 0;
  virtual void OnTimer() {}
  // These two may still emit. After OnComplete the output completes, and after
  // OnFailure it fails, unless they have ended it otherwise.
  virtual void OnComplete() {}
  virtual void OnFailure(const absl::Status& /*error*/) {}

  // How many elements to ask for, in order to emit `demand`.
  virtual size_t InputFor(size_t demand) const { return demand; }

 protected:
  // Call these only from the On methods.
  void Emit(Out element) { out_->Push(std::move(element)); }
  // Both cancel the input.
  void Complete() { out_->Complete(); }
  void Fail(absl::Status error) { out_->Fail(std::move(error)); }

  // There is one timer, which rings once.
  void StartTimer(Duration delay) { due_ = Deadline(Now(), delay); }
  void CancelTimer() { due_.reset(); }
  Instant Now() const { return context_->Now(); }

  // Whether it may be given more elements after OnElement has thrown.
  bool supervised() const { return context_->decider() != nullptr; }

 private:
  template <class, class...>
  friend class internal::OperatorStage;

  const Context* context_ = nullptr;
  Outlet<Out>* out_ = nullptr;
  std::optional<Instant> due_;
};

namespace internal {

// How many inputs meet a demand, if each expands as the last one did.
inline size_t InputsFor(size_t demand, size_t expansion) {
  return expansion <= 1 ? demand : (demand + expansion - 1) / expansion;
}

template <class Op, class... Args>
class OperatorStage final : public Stage<typename Op::Output> {
 public:
  using In = typename Op::Input;
  using Out = typename Op::Output;

  OperatorStage(const Context& context, const Source<In>& source,
                const Args&... args)
      : context_(context), args_(args...), in_(context, source) {}

  void Pull(Outlet<Out>& out) override {
    in_element_ = false;
    const bool fresh = !op_;
    if (fresh) {
      std::apply([this](const Args&... args) { op_.emplace(args...); }, args_);
    }
    Operator<In, Out>& op = *op_;
    op.context_ = &context_;
    op.out_ = &out;
    if (fresh) op.OnStart();
    if (!out.ended() && op.due_ && *op.due_ <= context_.Now()) {
      op.due_.reset();
      op.OnTimer();
    }
    if (out.ended()) return;
    Feed(op, out);
    if (op.due_) context_.WakeAt(*op.due_);
    if (out.ended() || !in_.finished()) return;
    const absl::Status& status = in_.ending().status;
    const size_t before = out.size();
    status.ok() ? op.OnComplete() : op.OnFailure(status);
    // An abrupt ending would drop what the operator has made of it.
    out.End({status, in_.aborted() && out.size() == before});
  }

  bool CanResume() const override { return in_element_; }
  void Restart() override { op_.reset(); }

 private:
  void Feed(Operator<In, Out>& op, Outlet<Out>& out) {
    const size_t demand = InputsFor(out.demand(), expansion_);
    in_.Request(demand > 0 ? op.InputFor(demand) : 0);
    if (demand == 0) return;
    in_element_ = true;
    in_.Consume(in_.size(), [&](In&& element) {
      const size_t before = out.size();
      op.OnElement(std::move(element));
      expansion_ = out.size() - before;
      return out.demand() > 0 && !out.ended();
    });
    in_element_ = false;
  }

  const Context context_;
  const std::tuple<Args...> args_;
  std::optional<Op> op_;
  size_t expansion_ = 1;
  bool in_element_ = false;
  Inlet<In> in_;
};

}  // namespace internal
}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_OPERATOR_H_
