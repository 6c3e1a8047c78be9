#ifndef TROUPE_CORE_SRC_COMPLETION_H_
#define TROUPE_CORE_SRC_COMPLETION_H_

#include <atomic>
#include <coroutine>
#include <string>

#include "absl/functional/any_invocable.h"
#include "core/src/timer_wheel.h"
#include "troupe/core/future.h"
#include "troupe/core/ref.h"

namespace troupe::internal {

class Cell;
struct Activation;

// The state behind a Future. It takes the first message delivered to it as its
// result, from any thread. The waiting end holds one reference, and cancels the
// alarm before it lets go.
class Completion final : public Asker {
 public:
  // Ends with an error after `timeout`, or with Done if `request` is null. The
  // caller gets two references: the waiting end's and the settler's.
  static Completion* Start(AnyRef target, const MessageType* request,
                           Duration timeout);

  Completion(AnyRef target, const MessageType* request, Duration timeout)
      : Asker(timeout, /*refs=*/2),
        target_(std::move(target)),
        request_(request) {}

  Receipt Deliver(Message result) override;
  std::string Path() const override { return "/temp/ask"; }
  ActorSystem* System() const override;
  bool Finished() const override {
    return IsResult(slot_.load(std::memory_order_acquire));
  }
  void OnTerminated(const AnyRef&) override { Settle(Message::Of(Done{})); }

  // For the actor that awaits it. Null if the handler has been destroyed.
  std::coroutine_handle<> continuation() const { return continuation_; }
  Activation* activation() const { return activation_; }

 private:
  friend class AnyFuture;

  ~Completion() override;

  static Envelope* Waiting() { return reinterpret_cast<Envelope*>(1); }
  static Envelope* Taken() { return reinterpret_cast<Envelope*>(2); }
  static Envelope* Abandoned() { return reinterpret_cast<Envelope*>(3); }
  static bool IsResult(Envelope* slot) {
    return slot != nullptr && slot != Waiting();
  }

  // Gives the result back if there is one already.
  Message Settle(Message result);
  // Publishes the waiter's fields. False if the result came first.
  bool BeginWait();
  Message Take();
  void RunCallback();
  void Abandon();
  void Ring(bool expired);

  // Null, then perhaps Waiting, then either Abandoned or the result, which
  // becomes Taken.
  std::atomic<Envelope*> slot_ = nullptr;
  const AnyRef target_;  // Also pins the system.
  const MessageType* const request_;
  Alarm alarm_;

  // The waiter is a suspended handler or a callback.
  Cell* cell_ = nullptr;  // Holds a reference.
  Activation* activation_ = nullptr;
  std::coroutine_handle<> continuation_;
  absl::AnyInvocable<void(Message)> callback_;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_COMPLETION_H_
