// What an actor class or a Protocol takes and answers with, at compile time.
#ifndef TROUPE_CORE_INTERNAL_INTERFACE_H_
#define TROUPE_CORE_INTERNAL_INTERFACE_H_

#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "troupe/core/future.h"
#include "troupe/core/message.h"
#include "troupe/core/protocol.h"
#include "troupe/core/task.h"

namespace troupe::internal {

// The reply that a handler's return type stands for.
template <class Result>
struct Replied : std::type_identity<Result> {};
template <>
struct Replied<void> : std::type_identity<Done> {};
template <>
struct Replied<absl::Status> : std::type_identity<Done> {};
template <class T>
struct Replied<absl::StatusOr<T>> : Replied<T> {};
template <class T>
struct Replied<Task<T>> : Replied<T> {};
template <class T>
struct Replied<Future<T>> : Replied<T> {};

template <class T>
concept HasCatchAll = requires(T& actor) { actor.OnAny(Message()); };

template <class T, class M>
concept Handles =
    requires(T& actor, M&& message) { actor.On(std::move(message)); };

template <class M, class... Ms>
constexpr bool Lists(Messages<Ms...>) {
  return (std::is_same_v<M, Ms> || ...);
}

template <class Entry>
struct EntryOf {
  using Request = Entry;
  using Reply = Done;
  static Reply* ReplyTo(Request*);
};
template <class Q, class A>
struct EntryOf<Call<Q, A>> {
  using Request = Q;
  using Reply = A;
  static Reply* ReplyTo(Request*);
};

// What an actor class or a Protocol takes, and answers with.
template <class T>
struct Interface {
  static constexpr bool kIsProtocol = false;

  template <class M>
  static constexpr bool kTakes =
      Lists<M>(typename T::Accepts()) || HasCatchAll<T>;

  template <class M>
  static auto ReplyTo(M*) {
    if constexpr (Lists<M>(typename T::Accepts())) {
      using Result = decltype(std::declval<T&>().On(std::declval<M>()));
      return static_cast<typename Replied<std::remove_cvref_t<Result>>::type*>(
          nullptr);
    } else {
      return static_cast<Message*>(nullptr);
    }
  }
};

template <class... Entries>
struct Interface<Protocol<Entries...>> : EntryOf<Entries>... {
  static constexpr bool kIsProtocol = true;

  template <class M>
  static constexpr bool kTakes =
      (std::is_same_v<M, typename EntryOf<Entries>::Request> || ...);

  using EntryOf<Entries>::ReplyTo...;
  static Message* ReplyTo(...);
};

template <class T, class M>
concept Takes = Builtin<M> || Interface<T>::template kTakes<M>;

template <class T, class M>
auto PointerToReply() {
  if constexpr (Builtin<M>) {
    return static_cast<typename M::BuiltinReply*>(nullptr);
  } else {
    return decltype(Interface<T>::ReplyTo(static_cast<M*>(nullptr)))();
  }
}

template <class T, class M>
using ReplyOf = std::remove_pointer_t<decltype(PointerToReply<T, M>())>;

// A handler that returns nothing may send any reply by hand.
template <class Actual, class Wanted>
concept MayReply =
    std::is_same_v<Actual, Wanted> || std::is_same_v<Actual, Done> ||
    std::is_same_v<Actual, Message> || std::is_same_v<Wanted, Message>;

template <class T, class Entry,
          class Request = typename EntryOf<Entry>::Request>
concept Serves =
    Takes<T, Request> &&
    (std::is_same_v<Entry, Request> ||
     MayReply<ReplyOf<T, Request>, typename EntryOf<Entry>::Reply>);

template <class T, class... Entries>
constexpr bool Implements(Protocol<Entries...>) {
  return (Serves<T, Entries> && ...);
}

template <class M>
struct SentAs : std::type_identity<M> {};
template <>
struct SentAs<const char*> : std::type_identity<std::string> {};
template <Wrapper M>
struct SentAs<M> : SentAs<typename M::Wrapped> {};

// The type that a value arrives as.
template <class M>
using Sent = typename SentAs<std::decay_t<M>>::type;

}  // namespace troupe::internal

#endif  // TROUPE_CORE_INTERNAL_INTERFACE_H_
