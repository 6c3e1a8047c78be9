#ifndef TROUPE_CORE_FUTURE_H_
#define TROUPE_CORE_FUTURE_H_

#include <coroutine>
#include <memory>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "troupe/core/internal/any_future.h"
#include "troupe/core/message.h"
#include "troupe/core/recipient.h"

namespace troupe {

// A value or an error that comes later. Its work is already under way, so
// several run at once if all are made before the first is awaited.
//
// Consume it once, by co_await, Wait, Then or PipeTo. Dropping it discards the
// result. Future<Message> takes a result of any type.
template <class T>
class [[nodiscard]] Future {
 public:
  explicit Future(internal::AnyFuture future) : future_(std::move(future)) {}

  bool Ready() const { return future_.Ready(); }

  // Blocks the calling thread. In a handler, use co_await.
  absl::StatusOr<T> Wait() { return internal::Unwrap<T>(future_.Wait()); }

  // Calls `callback(absl::StatusOr<T>)` on whichever thread brings the result,
  // perhaps this one and now. It must not block, throw or touch an actor's
  // state.
  template <class Callback>
  void Then(Callback callback) {
    future_.Then([callback = std::move(callback)](Message result) mutable {
      callback(internal::Unwrap<T>(std::move(result)));
    });
  }

  // Sends the value to `receiver`, or a Failure.
  void PipeTo(const AnyRef& receiver) { future_.PipeTo(receiver, false); }

  // Suspends a handler, which goes on in its own actor.
  auto operator co_await() {
    struct Awaiter {
      bool await_ready() const { return false; }
      bool await_suspend(std::coroutine_handle<> handle) {
        return future.Suspend(handle);
      }
      absl::StatusOr<T> await_resume() {
        return internal::Unwrap<T>(future.Take());
      }

      internal::AnyFuture future;
    };
    return Awaiter{std::move(future_)};
  }

  // For Troupe's own modules.
  internal::AnyFuture Erase() { return std::move(future_); }

 private:
  internal::AnyFuture future_;
};

// Completes a Future from any thread, which lets a handler await a library that
// works by callbacks. Destroying it unset cancels the Future.
template <class T>
class Promise {
 public:
  Promise() : future_(internal::MakePromise(&settler_)) {}
  Promise(Promise&&) noexcept = default;
  Promise& operator=(Promise other) noexcept {
    std::swap(settler_, other.settler_);
    std::swap(future_, other.future_);
    return *this;
  }
  ~Promise() {
    if (settler_) Set(absl::CancelledError("the promise was destroyed unset"));
  }

  // Call it once.
  Future<T> GetFuture() { return Future<T>(std::move(future_)); }

  // Only the first call counts.
  void Set(absl::StatusOr<T> result) {
    const RefPtr<Recipient> settler = std::move(settler_);
    if (!settler) return;
    settler->Deliver(internal::Wrap(std::move(result)));
  }

 private:
  RefPtr<Recipient> settler_;
  internal::AnyFuture future_;
};

}  // namespace troupe

#endif  // TROUPE_CORE_FUTURE_H_
