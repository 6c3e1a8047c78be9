#ifndef TROUPE_CORE_MESSAGE_TYPE_H_
#define TROUPE_CORE_MESSAGE_TYPE_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "troupe/core/internal/copyable.h"
#include "troupe/core/internal/pool.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace troupe {

class Recipient;
struct MessageType;

namespace internal {

struct QueueLink {
  std::atomic<QueueLink*> next = nullptr;
};

// The head of a message's one allocation.
struct Envelope : QueueLink, Pooled {
  enum Flag : uint8_t {
    kReply = 1,      // Never refused, and no fault if the receiver ignores it.
    kEssential = 2,  // Never refused.
    kSignal = 4,     // The runtime's own: handled even while mail is held.
    kCounted = 8,    // Takes a place in a bounded mailbox.
  };

  explicit Envelope(const MessageType* type) : type(type) {}

  const MessageType* type;
  // Holds a reference. Read it through Message, which knows of contexts.
  Recipient* sender = nullptr;
  // Roughly its place in its mailbox's history, which sets it. If it were
  // zeroed too, the compiler's stores would overlap, and stall each read of
  // `sender`.
  uint32_t ticket;
  uint8_t flags = 0;
  bool has_context = false;  // `sender` is then a Carrier.
};

}  // namespace internal

// What Troupe knows of a message's C++ type. There is one for each type, so
// addresses can be compared.
//
// A `HashKey() const` method that returns a string gives a consistent-hash
// router its key. A type can set two traits as `static constexpr bool` members:
//   kKeepsIdle        it does not reset a receive timeout
//   kQuietDeadLetter  as a dead letter it is counted and published, not logged
struct MessageType {
  // The full protobuf name, or else the C++ name.
  std::string (*name)();
  void (*destroy)(internal::Envelope*);
  // Its size in bytes, with what it owns as far as that can be known.
  size_t (*weight)(const internal::Envelope*);
  // Null if the type is move-only.
  internal::Envelope* (*copy)(const internal::Envelope*);
  // Both null unless it is a protobuf message.
  internal::Envelope* (*make)();
  google::protobuf::Message* (*proto)(internal::Envelope*);
  // Null unless it has a HashKey method.
  std::string (*hash_key)(const internal::Envelope*);
  bool builtin;
  bool keeps_idle;
  bool quiet_dead_letter;
};

// Finds a protobuf type by its full name, or returns null. Every type that the
// program sends, accepts or asks for is known. Thread-safe.
const MessageType* FindMessageType(std::string_view full_name);

// The names that FindMessageType knows, sorted.
std::vector<std::string> MessageTypeNames();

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

#endif  // TROUPE_CORE_MESSAGE_TYPE_H_
