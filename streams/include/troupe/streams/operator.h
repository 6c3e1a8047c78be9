#ifndef TROUPE_STREAMS_OPERATOR_H_
#define TROUPE_STREAMS_OPERATOR_H_

#include <algorithm>
#include <cstddef>
#include <optional>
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

}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_OPERATOR_H_
