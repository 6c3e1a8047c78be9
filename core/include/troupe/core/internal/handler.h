// Turns an actor's On methods, or a behaviour's lambdas, into a table of
// handlers, and what they return into replies.
#ifndef TROUPE_CORE_INTERNAL_HANDLER_H_
#define TROUPE_CORE_INTERNAL_HANDLER_H_

#include <array>
#include <coroutine>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "troupe/core/internal/interface.h"
#include "troupe/core/message.h"
#include "troupe/core/ref.h"
#include "troupe/core/task.h"

namespace troupe::internal {

// These four act on the message that the running actor is handling.
bool WantsReply();
void SendReply(Envelope* reply);
void SendStatus(absl::Status status);
void SendFutureReply(AnyFuture reply);

// Runs a handler's coroutine, and calls `finish` on it when it is done.
void StartTask(std::coroutine_handle<> task,
               void (*finish)(std::coroutine_handle<>));

template <class T>
void Answer(T&& result) {
  if (WantsReply()) SendReply(Message::Of(std::forward<T>(result)).Release());
}

inline void Answer(absl::Status status) { SendStatus(std::move(status)); }

template <class T>
void Answer(absl::StatusOr<T> result) {
  result.ok() ? Answer(*std::move(result))
              : SendStatus(std::move(result).status());
}

template <class T>
void Answer(Future<T> result) {
  SendFutureReply(result.Erase());
}

template <class T>
void Answer(Task<T> task) {
  StartTask(task.Release(), [](std::coroutine_handle<> done) {
    auto& promise = Task<T>::Handle::from_address(done.address()).promise();
    if constexpr (std::is_void_v<T>) {
      promise.Take();
    } else {
      Answer(promise.Take());
    }
  });
}

// The catch-all is the handler for Message.
struct Handler {
  const MessageType* type;
  void (*call)(void* receiver, Envelope* envelope);
};

using HandlerTable = std::span<const Handler>;

template <class M>
M&& PayloadOf(Envelope* envelope) {
  return std::move(static_cast<Boxed<M>*>(envelope)->value);
}

// `receiver` points to the `Base` of a T.
template <class Base, class T, class M>
void CallOn(void* receiver, Envelope* envelope) {
  T& actor = static_cast<T&>(*static_cast<Base*>(receiver));
  if constexpr (std::is_same_v<M, Message>) {
    if constexpr (std::is_void_v<decltype(actor.OnAny(Message()))>) {
      actor.OnAny(PayloadOf<M>(envelope));
    } else {
      Answer(actor.OnAny(PayloadOf<M>(envelope)));
    }
  } else if constexpr (!Handles<T, M>) {
    static_assert(Handles<T, M>,
                  "a type in the Accepts list has no public On method");
  } else if constexpr (std::is_void_v<decltype(actor.On(
                           PayloadOf<M>(envelope)))>) {
    actor.On(PayloadOf<M>(envelope));
  } else {
    Answer(actor.On(PayloadOf<M>(envelope)));
  }
}

template <class Base, class T, class... Ms>
constexpr auto TableOf(Messages<Ms...>) {
  if constexpr (HasCatchAll<T> && !Lists<Message>(Messages<Ms...>())) {
    return TableOf<Base, T>(Messages<Ms..., Message>());
  } else {
    return std::array<Handler, sizeof...(Ms)>{
        Handler{&kTypeOf<Ms>, &CallOn<Base, T, Ms>}...};
  }
}

template <class Base, class T>
inline constexpr auto kHandlers = TableOf<Base, T>(typename T::Accepts());

// The handlers that Become puts in place of an actor's own.
class Behavior : public RefCounted {
 public:
  HandlerTable handlers() const { return handlers_; }

 protected:
  explicit Behavior(HandlerTable handlers) : handlers_(handlers) {}

 private:
  const HandlerTable handlers_;
};

template <class Result, class Lambda, class M>
std::remove_cvref_t<M> ParameterOf(Result (Lambda::*)(M));
template <class Result, class Lambda, class M>
std::remove_cvref_t<M> ParameterOf(Result (Lambda::*)(M) const);

template <class... Lambdas>
class LambdaBehavior final : public Behavior, Lambdas... {
 public:
  explicit LambdaBehavior(Lambdas... lambdas)
      : Behavior(kTable), Lambdas(std::move(lambdas))... {}

  using Behavior::operator new;
  using Behavior::operator delete;

 private:
  template <class Lambda>
  using Parameter = decltype(ParameterOf(&Lambda::operator()));

  template <class Lambda>
  static void Invoke(void* receiver, Envelope* envelope) {
    using M = Parameter<Lambda>;
    Lambda& lambda =
        static_cast<LambdaBehavior&>(*static_cast<Behavior*>(receiver));
    if constexpr (std::is_void_v<std::invoke_result_t<Lambda&, M>>) {
      lambda(PayloadOf<M>(envelope));
    } else {
      Answer(lambda(PayloadOf<M>(envelope)));
    }
  }

  static constexpr std::array<Handler, sizeof...(Lambdas)> kTable = {
      Handler{&kTypeOf<Parameter<Lambdas>>, &Invoke<Lambdas>}...};
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_INTERNAL_HANDLER_H_
