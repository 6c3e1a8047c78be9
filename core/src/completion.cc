#include "core/src/completion.h"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/src/cell.h"
#include "core/src/fan_out.h"
#include "core/src/runtime.h"
#include "core/src/send.h"
#include "core/src/spin.h"
#include "troupe/core/check.h"
#include "troupe/core/outcome.h"

namespace troupe::internal {
namespace {

// A quick reply then costs a waiting thread no sleep.
constexpr int kYieldsBeforeSleep = 50;

constexpr char kShutDown[] = "the actor system has shut down";

[[gnu::noinline]] void RefuseAfterShutdown(const Recipient& target,
                                           Envelope* envelope,
                                           Completion* asker) {
  Message message(envelope);
  message.set_sender(AnyRef(RefPtr<Recipient>::Adopt(asker)));
  RefuseAt(target, std::move(message), DeadLetterReason::kStopped, kShutDown);
}

}  // namespace

constinit const MessageType Resume::kType = {
    .name = &NameOf<Resume>, .destroy = [](Envelope* resume) {
      static_cast<Resume*>(resume)->completion->Release();
    }};

Completion* Completion::Start(AnyRef target, const MessageType* request,
                              Duration timeout) {
  Worker* worker = this_thread.worker;
  const bool young = request != nullptr && timeout >= Timers::kLongTimeout &&
                     timeout != kForever && worker != nullptr &&
                     worker->young_ask() == nullptr;
  auto* completion = new Completion(std::move(target), request, timeout, young);
  if (young) {
    worker->set_young_ask(completion);
  } else if (timeout != kForever) {
    completion->alarm_state_.store(completion->SetAlarm(),
                                   std::memory_order_relaxed);
    if (completion->TooLate() &&
        (request == nullptr || request == &kTypeOf<Terminated>))
      completion->EndForShutdown();
  }
  return completion;
}

[[gnu::flatten]] AnyFuture Ask(Recipient* target, Envelope* envelope,
                               Duration timeout) {
  Completion* completion =
      Completion::Start(RetainCheaply(target), envelope->type, timeout);
  if (completion->TooLate()) [[unlikely]] {
    RefuseAfterShutdown(*target, envelope, completion);
  } else {
    SendAnew(target, envelope, completion, /*may_block=*/false);
  }
  return AnyFuture(completion);
}

[[gnu::noinline]] Completion::AlarmState Completion::SetAlarm() {
  ActorSystem* system = System();
  if (system == nullptr) return AlarmState::kNone;
  Alarm& alarm = alarm_.emplace();
  alarm.owner = this;
  alarm.ring = [](RefCounted& self, bool expired) {
    static_cast<Completion&>(self).Ring(expired);
  };
  Timers& timers = system->runtime().timers();
  const bool set = request_ != nullptr
                       ? timers.SetTimeout(alarm, timeout())
                       : timers.Set(alarm, Deadline(timers.Now(), timeout()));
  return set ? AlarmState::kSet : AlarmState::kRefused;
}

// A target that has finished gives a better answer itself.
void Completion::EndForShutdown() {
  if (!target_.recipient()->Finished()) Ring(false);
}

void Completion::SetAlarmLate() {
  const AlarmState state = Finished() ? AlarmState::kNone : SetAlarm();
  if (state == AlarmState::kRefused) EndForShutdown();
  if (state == AlarmState::kSet &&
      alarm_state_.exchange(AlarmState::kSet) == AlarmState::kCancelled) {
    alarm_->wheel->Cancel(*alarm_);
  }
  Release();
}

inline void Completion::CancelAlarm() {
  AlarmState state = alarm_state_.load(std::memory_order_acquire);
  if (state == AlarmState::kPutOff) {
    Worker* worker = this_thread.worker;
    if (worker != nullptr && worker->young_ask() == this &&
        worker->TakeYoungAsk() != nullptr) {
      ++held_;
      return;
    }
    state = alarm_state_.exchange(AlarmState::kCancelled);
  }
  if (state == AlarmState::kSet) alarm_->wheel->Cancel(*alarm_);
}

[[gnu::always_inline]] inline Completion::~Completion() {
  Envelope* result = slot_.load(std::memory_order_relaxed);
  if (IsResult(result) && result != Taken() && result != Abandoned()) {
    Message unread(result);
  }
  if (cell_ != nullptr &&
      (cell_ != this_thread.running() || !cell_->TakeBack()))
    ReleaseLater(cell_);
  if (target_) ReleaseLater(target_.Release());
}

ActorSystem* Completion::System() const {
  return target_ ? target_.recipient()->System() : nullptr;
}

void Completion::Ring(bool expired) {
  if (expired && request_ == nullptr) {
    return End(Message::Of(Done{}));
  }
  absl::Status error = OutcomeUnknown(absl::StatusCode::kCancelled, kShutDown);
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
  End(Message::Of(Failure{std::move(error)}));
}

Receipt Completion::Deliver(Message result) {
  return Settle(result) ? Receipt::Accepted() : RefuseLate(std::move(result));
}

[[gnu::noinline]] Receipt Completion::RefuseLate(Message late) {
  if (slot_.load(std::memory_order_relaxed) == Abandoned())
    return Receipt::Accepted();
  ActorSystem* system = System();
  // A second error or acknowledgement tells nobody anything.
  if (system == nullptr || late.Is<Failure>() || late.Is<Done>())
    return Receipt::Refused();
  late.MarkReply();
  return system->ReportDeadLetter(std::move(late), Path(),
                                  DeadLetterReason::kNoRecipient,
                                  "the ask has already ended");
}

inline Envelope* Completion::Fill(Envelope* result) {
  Envelope* before = slot_.load(std::memory_order_relaxed);
  while (!IsResult(before) &&
         !slot_.compare_exchange_weak(before, result, std::memory_order_acq_rel,
                                      std::memory_order_relaxed)) {
  }
  return before;
}

bool Completion::Settle(Message& result) {
  Envelope* const before = Fill(result.envelope());
  if (IsResult(before)) return false;
  result.Release();
  if (before != Waiting()) return true;
  if (cell_ != nullptr) {
    Retain();
    ResumeWaiter();
  } else {
    RunCallback();
  }
  return true;
}

void Completion::DeliverAndRelease(Envelope* result) {
  Envelope* const before = Fill(result);
  if (before == Waiting()) {
    if (cell_ != nullptr) return ResumeWaiter();
    RunCallback();
  } else if (before != nullptr) {
    RefuseLate(Message(result));
  }
  Release();
}

inline void Completion::ResumeWaiter() {
  if (!cell_->TryWakeAs(this)) cell_->ResumeLater(*this);
}

void Completion::Run() { cell_->RunFrom(*this); }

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

[[gnu::noinline]] void Completion::RunCallback() {
  {
    CallbackScope scope;
    std::exchange(*callback_, nullptr)(Take());
  }
  Abandon();
}

void Completion::Abandon() {
  continuation_ = nullptr;
  CancelAlarm();
  // Whoever keeps the sender, such as a table of remote asks, must see it end.
  Fill(Abandoned());
  Release(held_);
}

void AnyFuture::Abandon() { completion_->Abandon(); }

bool AnyFuture::Ready() const {
  TROUPE_CHECK(completion_ != nullptr && "a Future is consumed only once");
  return completion_->Finished();
}

[[gnu::flatten]] Message AnyFuture::Take() {
  Completion* completion = std::exchange(completion_, nullptr);
  Message result = completion->Take();
  completion->Abandon();
  return result;
}

bool AnyFuture::Suspend(std::coroutine_handle<> continuation) {
  Cell* cell = this_thread.running();
  TROUPE_CHECK(cell != nullptr && "co_await works only in an actor: use Wait");
  // A handler that never had to suspend would never meet a closed gate.
  if (Ready() && cell->GateOpen()) [[unlikely]]
    return false;
  Completion& completion = *completion_;
  completion.activation_ = cell->running_activation();
  completion.continuation_ = continuation;
  completion.cell_ = cell->Lend();
  if (!completion.BeginWait()) [[unlikely]] {
    completion.Retain();
    cell->ResumeLater(completion);
  }
  return true;
}

void AnyFuture::Then(absl::AnyInvocable<void(Message)> callback) {
  const bool ready = Ready();
  Completion* completion = std::exchange(completion_, nullptr);
  completion->callback_ = InAmbientTrace(std::move(callback));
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
    if (!as_reply) AddAmbientTrace(result);
    receiver.Deliver(std::move(result));
  });
}

Message AnyFuture::Wait() {
  if (Cell* cell = this_thread.running();
      cell != nullptr && cell->InConstructor())
    cell->StartEarlyCalls(/*here=*/true);
  if (Worker* worker = this_thread.worker) worker->SetYoungAsksAlarm();
  ActorSystem* system = Ready() ? nullptr : completion_->System();
  Runtime* runtime =
      system != nullptr ? &system->runtime() : this_thread.manual;
  if (runtime != nullptr && runtime->options().manual) {
    while (!Ready() && runtime->Step(Instant::max())) {
    }
  }
  for (int i = 0; i < kYieldsBeforeSleep && !Ready() && Spin(); ++i) {
  }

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
