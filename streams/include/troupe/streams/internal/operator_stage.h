#ifndef TROUPE_STREAMS_INTERNAL_OPERATOR_STAGE_H_
#define TROUPE_STREAMS_INTERNAL_OPERATOR_STAGE_H_

#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>

#include "troupe/streams/operator.h"
#include "troupe/streams/stage.h"

namespace troupe::streams::internal {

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

}  // namespace troupe::streams::internal

#endif  // TROUPE_STREAMS_INTERNAL_OPERATOR_STAGE_H_
