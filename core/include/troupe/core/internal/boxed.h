// How a value becomes a message, and its type a MessageType.
#ifndef TROUPE_CORE_INTERNAL_BOXED_H_
#define TROUPE_CORE_INTERNAL_BOXED_H_

#include <string>
#include <string_view>
#include <utility>

#include "troupe/core/internal/copyable.h"
#include "troupe/core/internal/envelope.h"
#include "troupe/core/message_type.h"

namespace troupe {

namespace internal {

template <class M>
concept ProtobufMessage = requires(const M& message) {
  M::descriptor()->full_name();
  message.ByteSizeLong();
};

// A message that every reference takes, and that a router does not pass on.
template <class M>
concept Builtin = requires { typename M::BuiltinReply; };

// Stands for the message inside it, as Broadcast does.
template <class M>
concept Wrapper = requires(M wrapper) {
  typename M::Wrapped;
  std::move(wrapper).Box();
};

template <class M>
concept KeepsIdle = M::kKeepsIdle;
template <class M>
concept QuietDeadLetter = M::kQuietDeadLetter;
template <class M>
concept HasHashKey =
    requires(const M& message) { std::string(message.HashKey()); };

bool RegisterMessageType(const MessageType* type);
std::string NameInSignature(std::string_view pretty_function);

template <class M>
struct Boxed final : Envelope {
  template <class... Args>
  explicit Boxed(Args&&... args);

  M value;
};

template <class M>
std::string NameOf() {
  if constexpr (ProtobufMessage<M>) {
    return std::string(M::descriptor()->full_name());
  } else {
    return NameInSignature(__PRETTY_FUNCTION__);
  }
}

template <class M>
size_t WeightOf(const Envelope* box) {
  const M& value = static_cast<const Boxed<M>*>(box)->value;
  if constexpr (ProtobufMessage<M>) {
    return sizeof value + value.ByteSizeLong();
  } else if constexpr (requires { value.size() * sizeof *value.data(); }) {
    return sizeof value + value.size() * sizeof *value.data();
  } else {
    return sizeof value;
  }
}

template <class M>
extern const bool kRegistered;

template <class M>
constexpr MessageType Describe() {
  MessageType type{
      .name = &NameOf<M>,
      .destroy = [](Envelope* box) { delete static_cast<Boxed<M>*>(box); },
      .weight = &WeightOf<M>,
      .builtin = Builtin<M>,
      .keeps_idle = KeepsIdle<M>,
      .quiet_dead_letter = QuietDeadLetter<M>};
  if constexpr (HasHashKey<M>) {
    type.hash_key = [](const Envelope* box) {
      return std::string(static_cast<const Boxed<M>*>(box)->value.HashKey());
    };
  }
  if constexpr (Copyable<M>()) {
    type.copy = [](const Envelope* box) -> Envelope* {
      return new Boxed<M>(static_cast<const Boxed<M>*>(box)->value);
    };
  }
  if constexpr (ProtobufMessage<M>) {
    type.make = []() -> Envelope* {
      static_cast<void>(kRegistered<M>);  // Naming it registers M at start-up.
      return new Boxed<M>();
    };
    type.proto = [](Envelope* box) -> google::protobuf::Message* {
      return &static_cast<Boxed<M>*>(box)->value;
    };
  }
  return type;
}

}  // namespace internal

template <class M>
inline constexpr MessageType kTypeOf = internal::Describe<M>();

namespace internal {

template <class M>
const bool kRegistered = RegisterMessageType(&kTypeOf<M>);

template <class M>
template <class... Args>
Boxed<M>::Boxed(Args&&... args)
    : Envelope(&kTypeOf<M>), value(std::forward<Args>(args)...) {}

}  // namespace internal

}  // namespace troupe

#endif  // TROUPE_CORE_INTERNAL_BOXED_H_
