#ifndef TROUPE_CORE_SRC_COMPLETION_H_
#define TROUPE_CORE_SRC_COMPLETION_H_

#include <atomic>
#include <coroutine>
#include <optional>
#include <string>

#include "absl/functional/any_invocable.h"
#include "core/src/timer_wheel.h"
#include "troupe/core/future.h"
#include "troupe/core/poller.h"
#include "troupe/core/ref.h"

namespace troupe::internal {

class Cell;
struct Activation;

class Completion;

// The signal that tells an actor that what it awaits has come. It is a part of
// its completion, and holds a reference to it.
struct Resume : Envelope {
  static const MessageType kType;

  explicit Resume(Completion* completion)
      : Envelope(&kType), completion(completion) {
    flags = kSignal;
  }

  Completion* const completion;
};

// The state behind a Future. It takes the first message delivered to it as its
// result, from any thread. The waiting end cancels the alarm before it lets go.
//
// Most asks end within microseconds, and setting and cancelling an alarm would
// be a fifth of their cost. So a worker keeps one young ask with no alarm,
// which is set only if the ask is still there at the next patrol.
class Completion final : public Asker, public Runnable {
 public:
  // Ends with an error after `timeout`, or with Done if `request` is null. The
  // caller gets the waiting end, and one reference for the settler.
  static Completion* Start(AnyRef target, const MessageType* request,
                           Duration timeout);

  // For whoever has taken it from a worker. Releases that one's reference.
  void SetAlarmLate();

  // Whether its system had shut down when it started. If it is an ask, it has
  // no alarm and has not ended.
  bool TooLate() const {
    return alarm_state_.load(std::memory_order_relaxed) == AlarmState::kRefused;
  }

  Receipt Deliver(Message result) override;
  // Deliver, which also takes over the caller's reference.
  void DeliverAndRelease(Envelope* result);
  std::string Path() const override { return "/temp/ask"; }
  ActorSystem* System() const override;
  bool Finished() const override {
    return IsResult(slot_.load(std::memory_order_acquire));
  }
  void OnTerminated(const AnyRef&) override { End(Message::Of(Done{})); }

  // For the actor that awaits it. Null if the handler has been destroyed.
  std::coroutine_handle<> continuation() const { return continuation_; }
  Activation* activation() const { return activation_; }
  // Makes the signal, which takes over a reference. There is one at a time.
  Envelope* MakeResume() { return &resume_.emplace(this); }
  // Hands the waiting end the reference that came with the result.
  void KeepReference() { ++held_; }

 private:
  friend class AnyFuture;

  enum class AlarmState : uint8_t {
    kNone,
    kPutOff,
    kSet,
    kCancelled,
    kRefused
  };

  Completion(AnyRef&& target, const MessageType* request, Duration timeout,
             bool young)
      : Asker(timeout, /*refs=*/young ? 3 : 2),
        alarm_state_(young ? AlarmState::kPutOff : AlarmState::kNone),
        target_(std::move(target)),
        request_(request) {}
  ~Completion() override;

  static Envelope* Waiting() { return reinterpret_cast<Envelope*>(1); }
  static Envelope* Taken() { return reinterpret_cast<Envelope*>(2); }
  static Envelope* Abandoned() { return reinterpret_cast<Envelope*>(3); }
  static bool IsResult(Envelope* slot) {
    return slot != nullptr && slot != Waiting();
  }

  // Stores the result, unless the slot holds one. Returns what it held.
  Envelope* Fill(Envelope* result);
  // Takes the result, unless there is one already.
  bool Settle(Message& result);
  // Takes over a reference.
  void ResumeWaiter();
  // The waiter's turn, if it was idle.
  void Run() override;
  void End(Message result) { Settle(result); }
  Receipt RefuseLate(Message late);
  // Publishes the waiter's fields. False if the result came first.
  bool BeginWait();
  Message Take();
  void RunCallback();
  void Abandon();
  // Gives kNone if there is no system, and kRefused if it has shut down.
  AlarmState SetAlarm();
  void EndForShutdown();
  void CancelAlarm();
  void Ring(bool expired);

  // Null, then perhaps Waiting, then either Abandoned or the result, which
  // becomes Taken.
  std::atomic<Envelope*> slot_ = nullptr;
  // If the alarm is set late, whichever end changes this last cancels it.
  std::atomic<AlarmState> alarm_state_;
  uint8_t held_ = 1;  // References that the waiting end releases as one.
  AnyRef target_;     // Also pins the system.
  const MessageType* const request_;
  std::optional<Alarm> alarm_;

  // The waiter is a suspended handler or a callback.
  Cell* cell_ = nullptr;  // Holds a reference.
  Activation* activation_ = nullptr;
  std::coroutine_handle<> continuation_;
  std::optional<Resume> resume_;
  std::optional<absl::AnyInvocable<void(Message)>> callback_;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_COMPLETION_H_
