#ifndef TROUPE_CORE_REF_H_
#define TROUPE_CORE_REF_H_

#include <chrono>
#include <cstddef>
#include <functional>
#include <iosfwd>
#include <string>
#include <type_traits>
#include <utility>

#include "troupe/core/future.h"
#include "troupe/core/internal/interface.h"
#include "troupe/core/message.h"
#include "troupe/core/protocol.h"
#include "troupe/core/recipient.h"
#include "troupe/core/time.h"

namespace troupe {

inline constexpr Duration kDefaultAskTimeout = std::chrono::seconds(5);

template <class T>
class Ref;

namespace internal {

// Sends with the running actor as the sender, and slows it if need be.
bool Tell(Recipient* target, Envelope* envelope, bool may_block);
AnyFuture Ask(Recipient* target, Envelope* envelope, Duration timeout);

}  // namespace internal

// A reference that takes messages of any type. It survives its actor's
// restarts, never reaches a later actor of the same name, and may outlive its
// system. Its const methods are thread-safe.
class AnyRef {
 public:
  // Refers to nobody, and refuses every message.
  AnyRef() = default;
  explicit AnyRef(RefPtr<Recipient> recipient)
      : recipient_(std::move(recipient)) {}

  explicit operator bool() const { return static_cast<bool>(recipient_); }

  // Sends a message, from the running actor if there is one. False means that
  // it became a dead letter at once.
  //
  // A sender that overloads its receiver is slowed: an actor pauses between
  // messages, and any other thread sleeps here for a millisecond or two.
  template <class M>
  bool Tell(M&& message) const {
    return internal::Tell(
        recipient(), Message::Of(std::forward<M>(message)).Release(), true);
  }

  // Tell that never blocks.
  template <class M>
  bool TryTell(M&& message) const {
    return internal::Tell(
        recipient(), Message::Of(std::forward<M>(message)).Release(), false);
  }

  // Sends a message and ends with the first reply, or with an error whose
  // OutcomeOf says whether the message was delivered.
  template <class Reply = Message, class M>
  Future<Reply> Ask(M&& message, Duration timeout = kDefaultAskTimeout) const {
    return Future<Reply>(internal::Ask(
        recipient(), Message::Of(std::forward<M>(message)).Release(), timeout));
  }

  // Passes a message on with the sender that it has. Slows nobody.
  Receipt Deliver(Message message) const {
    return recipient_ ? recipient_->Deliver(std::move(message))
                      : DeliverToNobody(std::move(message));
  }

  // Stops the actor after its current message. Its mail becomes dead letters.
  void Stop() const {
    if (recipient_) recipient_->Stop();
  }

  // Ends once the actor has stopped.
  Future<Done> WhenStopped(Duration timeout = kDefaultAskTimeout) const;

  // Lets the actor finish its mailbox, then stops it. Ends once it has stopped,
  // or with an error if `timeout` passes first.
  Future<Done> StopGracefully(Duration timeout = kDefaultAskTimeout) const;

  // "/user/a" for a local actor, and a whole URI for a remote one.
  std::string Path() const;

  // Claims a type, unchecked. A message that the actor lacks is unhandled.
  template <class T>
  Ref<T> As() const& {
    return Ref<T>(*this);
  }
  template <class T>
  Ref<T> As() && {
    return Ref<T>(std::move(*this));
  }

  bool operator==(const AnyRef& other) const;
  size_t Hash() const;
  template <class H>
  friend H AbslHashValue(H state, const AnyRef& ref) {
    return H::combine(std::move(state), ref.Hash());
  }
  friend std::ostream& operator<<(std::ostream& out, const AnyRef& ref);

  // For modules that extend the runtime.
  Recipient* recipient() const { return recipient_.get(); }
  Recipient* Release() { return recipient_.release(); }

 private:
  static Receipt DeliverToNobody(Message message);

  RefPtr<Recipient> recipient_;
};

// A reference that takes only what T does. T is an actor class, which may still
// be incomplete, or a Protocol.
template <class T>
class Ref : public AnyRef {
 public:
  Ref() = default;

  // Narrows to a Protocol that U implements.
  template <class U>
    requires internal::Interface<T>::kIsProtocol
  Ref(Ref<U> other)  // NOLINT(google-explicit-constructor)
      : AnyRef(std::move(other)) {
    static_assert(
        internal::Implements<U>(T()),
        "this actor lacks a message of the protocol, or its reply differs");
  }

  template <class M>
  bool Tell(M&& message) const {
    Check<internal::Sent<M>>();
    return AnyRef::Tell(std::forward<M>(message));
  }

  template <class M>
  bool TryTell(M&& message) const {
    Check<internal::Sent<M>>();
    return AnyRef::TryTell(std::forward<M>(message));
  }

  // Gives a Future of what the handler returns, or of Done if that is nothing.
  // Name `Reply` only for a handler that answers by hand.
  template <class Reply = void, class M>
  auto Ask(M&& message, Duration timeout = kDefaultAskTimeout) const {
    Check<internal::Sent<M>>();
    using Returned = internal::ReplyOf<T, internal::Sent<M>>;
    using Wanted = std::conditional_t<std::is_void_v<Reply>, Returned, Reply>;
    static_assert(internal::MayReply<Returned, Wanted>,
                  "the handler replies with another type");
    return AnyRef::Ask<Wanted>(std::forward<M>(message), timeout);
  }

 private:
  friend class AnyRef;

  explicit Ref(AnyRef ref) : AnyRef(std::move(ref)) {}

  template <class M>
  static void Check() {
    constexpr bool kAccepted = internal::Takes<T, M>;
    static_assert(
        kAccepted,
        "this actor does not accept this message type: see its Accepts list");
  }
};

// Tells a watcher that an actor has stopped, or that its node is gone.
struct Terminated {
  static constexpr bool kQuietDeadLetter = true;

  AnyRef actor;
};

}  // namespace troupe

template <>
struct std::hash<troupe::AnyRef> {
  size_t operator()(const troupe::AnyRef& ref) const { return ref.Hash(); }
};

#endif  // TROUPE_CORE_REF_H_
