#include "core/src/completion.h"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/src/cell.h"
#include "core/src/runtime.h"
#include "troupe/core/check.h"
#include "troupe/core/outcome.h"

namespace troupe::internal {
namespace {

// A quick reply then costs a waiting thread no sleep.
constexpr int kYieldsBeforeSleep = 50;

}  // namespace

Completion* Completion::Start(AnyRef target, const MessageType* request,
                              Duration timeout) {
  auto* completion = new Completion(std::move(target), request, timeout);
  ActorSystem* system = completion->System();
  if (system == nullptr || timeout == kForever) return completion;
  Alarm& alarm = completion->alarm_;
  alarm.owner = completion;
  alarm.ring = [](RefCounted& self, bool expired) {
    static_cast<Completion&>(self).Ring(expired);
  };
  Timers& timers = system->runtime().timers();
  const bool set = request != nullptr
                       ? timers.SetTimeout(alarm, timeout)
                       : timers.Set(alarm, Deadline(timers.Now(), timeout));
  if (!set && !completion->target_.recipient()->Finished())
    completion->Ring(false);
  return completion;
}

Completion::~Completion() {
  Envelope* result = slot_.load(std::memory_order_relaxed);
  if (IsResult(result) && result != Taken() && result != Abandoned()) {
    Message unread(result);
  }
  if (cell_ != nullptr) ReleaseLater(cell_);
}

ActorSystem* Completion::System() const {
  return target_ ? target_.recipient()->System() : nullptr;
}

void Completion::Ring(bool expired) {
  if (expired && request_ == nullptr) {
    Settle(Message::Of(Done{}));
    return;
  }
  absl::Status error = OutcomeUnknown(absl::StatusCode::kCancelled,
                                      "the actor system has shut down");
  if (request_ == &kTypeOf<Terminated>) {
    target_.recipient()->RemoveWatcher(AnyRef(RefPtr(this)));
    if (expired) {
      error = absl::DeadlineExceededError(
          absl::StrCat(target_.Path(), " has not stopped within ",
                       FormatDuration(timeout())));
    }
  } else if (expired) {
    error = OutcomeUnknown(
        absl::StatusCode::kDeadlineExceeded,
        absl::StrCat(target_.Path(), " did not answer ", request_->name(),
                     " within ", FormatDuration(timeout())));
  }
  Settle(Message::Of(Failure{std::move(error)}));
}

Receipt Completion::Deliver(Message result) {
  Message late = Settle(std::move(result));
  if (!late || slot_.load(std::memory_order_relaxed) == Abandoned()) {
    return Receipt::Accepted();
  }
  ActorSystem* system = System();
  // A second error or acknowledgement tells nobody anything.
  if (system == nullptr || late.Is<Failure>() || late.Is<Done>())
    return Receipt::Refused();
  late.MarkReply();
  return system->ReportDeadLetter(std::move(late), Path(),
                                  DeadLetterReason::kNoRecipient,
                                  "the ask has already ended");
}

Message Completion::Settle(Message result) {
  Envelope* before = slot_.load(std::memory_order_relaxed);
  do {
    if (IsResult(before)) return result;
  } while (!slot_.compare_exchange_weak(before, result.envelope(),
                                        std::memory_order_acq_rel,
                                        std::memory_order_relaxed));
  result.Release();
  if (before == Waiting()) {
    cell_ != nullptr ? cell_->ResumeLater(RefPtr(this)) : RunCallback();
  }
  return Message();
}

bool Completion::BeginWait() {
  Envelope* empty = nullptr;
  return slot_.compare_exchange_strong(empty, Waiting(),
                                       std::memory_order_acq_rel);
}

Message Completion::Take() {
  Message result(slot_.load(std::memory_order_acquire));
  slot_.store(Taken(), std::memory_order_relaxed);
  return result;
}

void Completion::RunCallback() {
  {
    CallbackScope scope;
    std::exchange(callback_, nullptr)(Take());
  }
  Abandon();
}

void Completion::Abandon() {
  continuation_ = nullptr;
  if (alarm_.wheel != nullptr) alarm_.wheel->Cancel(alarm_);
  // Whoever keeps the sender, such as a table of remote asks, must see it end.
  Envelope* before = slot_.load(std::memory_order_relaxed);
  while (!IsResult(before) &&
         !slot_.compare_exchange_weak(before, Abandoned())) {
  }
  Release();
}

void AnyFuture::Abandon() { completion_->Abandon(); }

bool AnyFuture::Ready() const {
  TROUPE_CHECK(completion_ != nullptr && "a Future is consumed only once");
  return completion_->Finished();
}

Message AnyFuture::Take() { return completion_->Take(); }

bool AnyFuture::Suspend(std::coroutine_handle<> continuation) {
  Cell* cell = this_thread.running();
  TROUPE_CHECK(cell != nullptr && "co_await works only in an actor: use Wait");
  // A handler that never had to suspend would never meet a closed gate.
  if (Ready() && cell->GateOpen()) return false;
  completion_->cell_ = cell->Lend();
  completion_->activation_ = cell->running_activation();
  completion_->continuation_ = continuation;
  if (!completion_->BeginWait()) cell->ResumeLater(RefPtr(completion_));
  return true;
}

void AnyFuture::Then(absl::AnyInvocable<void(Message)> callback) {
  const bool ready = Ready();
  Completion* completion = std::exchange(completion_, nullptr);
  completion->callback_ = std::move(callback);
  if (ready || !completion->BeginWait()) completion->RunCallback();
}

void AnyFuture::PipeTo(const AnyRef& receiver, bool as_reply) {
  Then([receiver, as_reply](Message result) {
    if (Failure* failure = as_reply ? result.As<Failure>() : nullptr) {
      failure->status =
          WithOutcome(std::move(failure->status), Outcome::kAnswered);
    }
    // It was asked for, so it is not refused; but it must be handled.
    result.envelope()->flags =
        as_reply ? Envelope::kReply : Envelope::kEssential;
    receiver.Deliver(std::move(result));
  });
}

Message AnyFuture::Wait() {
  ActorSystem* system = Ready() ? nullptr : completion_->System();
  Runtime* runtime =
      system != nullptr ? &system->runtime() : this_thread.manual;
  if (runtime != nullptr && runtime->options().manual) {
    while (!Ready() && runtime->Step(Instant::max())) {
    }
  }
  for (int i = 0; i < kYieldsBeforeSleep && !Ready(); ++i)
    std::this_thread::yield();

  std::mutex mutex;
  std::condition_variable arrived;
  Message result;
  Then([&](Message message) {
    std::lock_guard lock(mutex);
    result = std::move(message);
    arrived.notify_one();
  });
  std::unique_lock lock(mutex);
  arrived.wait(lock, [&] { return static_cast<bool>(result); });
  return result;
}

AnyFuture MakePromise(RefPtr<Recipient>* settler) {
  Completion* completion = Completion::Start(AnyRef(), nullptr, kForever);
  *settler = RefPtr<Recipient>::Adopt(completion);
  return AnyFuture(completion);
}

absl::Status ErrorIn(Message& result, const MessageType& expected) {
  if (Failure* failure = result.As<Failure>();
      failure != nullptr && !failure->status.ok()) {
    return std::move(failure->status);
  }
  return absl::InternalError(absl::StrCat("the reply is a ", result.TypeName(),
                                          ", not a ", expected.name()));
}

}  // namespace troupe::internal
