#ifndef TROUPE_CORE_INTERNAL_ANY_FUTURE_H_
#define TROUPE_CORE_INTERNAL_ANY_FUTURE_H_

#include <coroutine>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "troupe/core/message.h"
#include "troupe/core/recipient.h"

namespace troupe::internal {

class Completion;

// The waiting end of a Completion, with no type. A result is a Message, and an
// error is one that holds a Failure.
class AnyFuture {
 public:
  AnyFuture() = default;
  explicit AnyFuture(Completion* completion) : completion_(completion) {}
  AnyFuture(AnyFuture&& other) noexcept
      : completion_(std::exchange(other.completion_, nullptr)) {}
  AnyFuture& operator=(AnyFuture other) noexcept {
    std::swap(completion_, other.completion_);
    return *this;
  }
  ~AnyFuture() {
    if (completion_ != nullptr) Abandon();
  }

  bool Ready() const;
  Message Take();
  // False if the result has come and there is no need to suspend.
  bool Suspend(std::coroutine_handle<> continuation);
  Message Wait();
  void Then(absl::AnyInvocable<void(Message)> callback);
  void PipeTo(const AnyRef& receiver, bool as_reply);

 private:
  void Abandon();

  Completion* completion_ = nullptr;
};

// Sets `*settler` to what takes the result.
AnyFuture MakePromise(RefPtr<Recipient>* settler);

// The status in a Failure, or else one that says that the type is wrong.
absl::Status ErrorIn(Message& result, const MessageType& expected);

template <class T>
Message Wrap(T&& value) {
  return Message::Of(std::forward<T>(value));
}

inline Message Wrap(absl::Status status) {
  return status.ok() ? Wrap(Done{}) : Wrap(Failure{std::move(status)});
}

template <class T>
Message Wrap(absl::StatusOr<T> result) {
  return result.ok() ? Wrap(*std::move(result))
                     : Wrap(std::move(result).status());
}

template <class T>
absl::StatusOr<T> Unwrap(Message result) {
  if constexpr (std::is_same_v<T, Message>) {
    if (!result.Is<Failure>()) return result;
  } else if (T* value = result.As<T>()) {
    return std::move(*value);
  }
  return ErrorIn(result, kTypeOf<T>);
}

}  // namespace troupe::internal

#endif  // TROUPE_CORE_INTERNAL_ANY_FUTURE_H_
