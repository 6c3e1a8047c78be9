// Stages that go on after their input has ended.
#ifndef TROUPE_STREAMS_INTERNAL_RECOVERY_STAGES_H_
#define TROUPE_STREAMS_INTERNAL_RECOVERY_STAGES_H_

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "troupe/streams/operator.h"
#include "troupe/streams/stage.h"

namespace troupe::internal {
class RestartHistory;
}  // namespace troupe::internal

namespace troupe::streams::internal {

template <class T, class F>
class RecoverOperator final : public Operator<T, T> {
 public:
  explicit RecoverOperator(const F& last) : last_(last) {}

  void OnElement(T element) override { this->Emit(std::move(element)); }
  void OnFailure(const absl::Status& error) override {
    std::optional<T> last = last_(error);
    if (!last) return;
    this->Emit(*std::move(last));
    this->Complete();
  }

 private:
  F last_;
};

// After a failure, switches to the source that `replace(error)` gives, if any.
template <class T, class F>
class RecoverStage final : public Stage<T> {
 public:
  RecoverStage(const Context& context, const Source<T>& source, size_t attempts,
               const F& replace)
      : context_(context),
        attempts_(attempts),
        replace_(replace),
        in_(std::in_place, context, source) {}

  void Pull(Outlet<T>& out) override {
    in_->PassElements(out);
    if (!in_->finished()) return;
    if (!in_->ending().status.ok() && attempts_ > 0) {
      --attempts_;
      const std::optional<Source<T>> next = replace_(in_->ending().status);
      if (next) return void(in_.emplace(context_, *next));
    }
    in_->PassEnding(out);
  }

 private:
  const Context context_;
  size_t attempts_;
  F replace_;
  std::optional<Inlet<T>> in_;
};

class RestartSchedule {
 public:
  RestartSchedule(const Context& context, RestartOptions options);
  ~RestartSchedule();

  // Sets the time of the next attempt and logs it, unless there is to be none.
  bool Plan(const absl::Status& ending);
  // Whether that time has come. If not, it asks for a Pull then.
  bool Due() const;

 private:
  const Context context_;
  const RestartOptions options_;
  const std::unique_ptr<troupe::internal::RestartHistory> history_;
  Instant start_;
};

template <class T>
class RestartStage final : public Stage<T> {
 public:
  // If set, it says whether an attempt has ended because its input has.
  using Futile = std::function<bool(const absl::Status&)>;

  RestartStage(const Context& context, const Source<T>& source,
               const RestartOptions& options, Futile futile = nullptr)
      : context_(context),
        source_(source),
        futile_(std::move(futile)),
        schedule_(context, options),
        in_(std::in_place, context, source) {}

  void Pull(Outlet<T>& out) override {
    if (!in_) {
      if (!schedule_.Due()) return;
      in_.emplace(context_, source_);
    }
    in_->PassElements(out);
    if (!in_->finished()) return;
    const absl::Status& status = in_->ending().status;
    if ((futile_ && futile_(status)) || !schedule_.Plan(status))
      return in_->PassEnding(out);
    in_.reset();
    context_.PullAgain();
  }

 private:
  const Context context_;
  const Source<T> source_;
  const Futile futile_;
  RestartSchedule schedule_;
  std::optional<Inlet<T>> in_;
};

}  // namespace troupe::streams::internal

#endif  // TROUPE_STREAMS_INTERNAL_RECOVERY_STAGES_H_
