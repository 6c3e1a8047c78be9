#include "core/src/fan_out.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "troupe/core/deadline.h"
#include "troupe/core/mutex.h"
#include "troupe/core/outcome.h"
#include "troupe/core/system.h"

namespace troupe::internal {
namespace {

constexpr char kMoveOnly[] =
    "it is for several actors, and its type cannot be copied";

class Race final : public RefCounted {
 public:
  Race(const Recipient& via, std::vector<AnyRef> targets, Message message,
       Duration within, Duration interval)
      : via_(&via),
        targets_(std::move(targets)),
        sender_(message.sender()),
        is_ask_(message.is_ask()),
        message_(std::move(message)),
        deadline_(Deadline(via.System()->Now(), within)),
        interval_(interval),
        left_(targets_.size()) {}

  // Calls follow one another: each schedules the next.
  void AskFrom(size_t index) {
    ActorSystem& system = *via_->System();
    do {
      const bool last = index + 1 == targets_.size();
      targets_[index]
          .Ask(
              last ? std::move(message_) : message_.Copy(),
              deadline_ == Instant::max() ? kForever : deadline_ - system.Now())
          .Then([self = RefPtr(this)](absl::StatusOr<Message> reply) {
            self->OnEnd(std::move(reply));
          });
      if (last) return;
      ++index;
    } while (interval_ == Duration::zero());
    system.After(interval_, [self = RefPtr(this), index] {
      if (!self->won_) self->AskFrom(index);
    });
  }

 private:
  void OnEnd(absl::StatusOr<Message> reply) {
    if (!reply.ok() && OutcomeOf(reply.status()) != Outcome::kAnswered) {
      Lock lock(lock_);
      // It was not delivered only if that holds for every target.
      if (OutcomeOf(error_) != Outcome::kUnknown) error_ = reply.status();
      if (--left_ > 0) return;
      reply = error_;
    }
    if (won_.exchange(true)) return;
    Message result = Wrap(std::move(reply));
    result.MarkReply();
    if (sender_) {
      if (is_ask_ || !result.Is<Done>()) sender_.Deliver(std::move(result));
    } else if (const auto* failure = result.As<Failure>()) {
      const std::string cause(failure->status.message());
      RefuseAt(*via_, std::move(result), DeadLetterReason::kNoRecipient, cause);
    }
  }

  const RefPtr<const Recipient> via_;
  const std::vector<AnyRef> targets_;
  const AnyRef sender_;
  const bool is_ask_;
  Message message_;
  const Instant deadline_;
  const Duration interval_;

  std::atomic<bool> won_ = false;
  SpinLock lock_;
  size_t left_ ABSL_GUARDED_BY(lock_);
  absl::Status error_ ABSL_GUARDED_BY(lock_);
};

}  // namespace

Receipt RefuseAt(const Recipient& via, Message message, DeadLetterReason reason,
                 std::string_view cause) {
  return via.System()->ReportDeadLetter(std::move(message), via.Path(), reason,
                                        cause);
}

Receipt SendToAll(const Recipient& via, std::vector<AnyRef> targets,
                  Message message) {
  if (targets.size() == 1) return targets.front().Deliver(std::move(message));
  if (message.is_ask()) {
    const Duration timeout =
        static_cast<Asker*>(message.sender().recipient())->timeout();
    return AskInTurn(via, std::move(targets), std::move(message), timeout,
                     Duration::zero());
  }
  if (message.type().copy == nullptr) {
    return RefuseAt(via, std::move(message), DeadLetterReason::kInvalid,
                    kMoveOnly);
  }
  Receipt all = Receipt::Refused();
  for (const AnyRef& target : targets) {
    Message copy = message.Copy();
    copy.envelope()->flags = message.envelope()->flags;
    const Receipt one = target.Deliver(std::move(copy));
    all.accepted |= one.accepted;
    all.delay_us = std::max(all.delay_us, one.delay_us);
  }
  return all;
}

Receipt AskInTurn(const Recipient& via, std::vector<AnyRef> targets,
                  Message message, Duration within, Duration interval) {
  if (message.type().copy == nullptr) {
    return RefuseAt(via, std::move(message), DeadLetterReason::kInvalid,
                    kMoveOnly);
  }
  if (interval > Duration::zero()) {
    const size_t in_time = (within - Duration(1)) / interval + 1;
    targets.resize(std::min(targets.size(), in_time));
  }
  MakeRef<Race>(via, std::move(targets), std::move(message), within, interval)
      ->AskFrom(0);
  return Receipt::Accepted();
}

}  // namespace troupe::internal
