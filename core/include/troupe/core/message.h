#ifndef TROUPE_CORE_MESSAGE_H_
#define TROUPE_CORE_MESSAGE_H_

#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "troupe/core/internal/boxed.h"
#include "troupe/core/message_type.h"

namespace troupe {

class AnyRef;
struct MessageContext;

// The reply of a handler that returns nothing.
struct Done {};

// An error in place of a reply. An ask ends with its status.
struct Failure {
  absl::Status status;
};

// Owns a message of any type, with its sender. Only `if (message)` may be used
// on an empty one.
class Message {
 public:
  Message() = default;
  Message(Message&& other) noexcept : envelope_(other.Release()) {}
  Message& operator=(Message&& other) noexcept {
    Message old(std::exchange(envelope_, other.Release()));
    return *this;
  }
  ~Message() {
    if (envelope_ != nullptr) Destroy(envelope_);
  }

  // Wraps a value, with no sender. A Message passes through as it is, and a C
  // string becomes a std::string.
  template <class M>
  static Message Of(M&& value) {
    using Value = std::decay_t<M>;
    if constexpr (std::is_same_v<Value, Message>) {
      return std::forward<M>(value);
    } else if constexpr (std::is_same_v<Value, const char*>) {
      return Of(std::string(value));
    } else if constexpr (internal::Wrapper<Value>) {
      return Of(Value(std::forward<M>(value)).Box());
    } else {
      return Message(new internal::Boxed<Value>(std::forward<M>(value)));
    }
  }

  // A default instance of a protobuf type, to fill in through proto().
  static Message New(const MessageType& type) { return Message(type.make()); }

  explicit operator bool() const { return envelope_ != nullptr; }
  const MessageType& type() const { return *envelope_->type; }
  std::string TypeName() const { return type().name(); }

  template <class M>
  bool Is() const {
    return envelope_->type == &kTypeOf<M>;
  }
  // Null if it holds another type.
  template <class M>
  M* As() {
    return Is<M>() ? &static_cast<internal::Boxed<M>*>(envelope_)->value
                   : nullptr;
  }
  template <class M>
  const M* As() const {
    return const_cast<Message*>(this)->As<M>();
  }

  // Null unless it holds a protobuf message.
  google::protobuf::Message* proto() {
    return type().proto != nullptr ? type().proto(envelope_) : nullptr;
  }
  const google::protobuf::Message* proto() const {
    return const_cast<Message*>(this)->proto();
  }

  // A copy with the same sender and context. Empty if the type is move-only.
  Message Copy() const;

  AnyRef sender() const;
  void set_sender(AnyRef sender);
  // Whether its sender is an Asker.
  bool is_ask() const;

  // Its trace and idempotency key, from context.h. Null if it has neither.
  const MessageContext* context() const;
  void set_context(MessageContext context);
  // Sets the parts of its context that it lacks.
  void FillContext(const MessageContext& from);
  // For a message that goes on in place of `outer`: takes on that one's sender,
  // and its context as by FillContext.
  void InheritFrom(const Message& outer);

  // A reply is never refused for want of room, and its receiver may ignore it.
  bool is_reply() const {
    return (envelope_->flags & internal::Envelope::kReply) != 0;
  }
  void MarkReply() { envelope_->flags |= internal::Envelope::kReply; }

  // An essential message, such as a protocol's marker, is never refused for
  // want of room either.
  void MarkEssential() { envelope_->flags |= internal::Envelope::kEssential; }
  bool refusable() const {
    return (envelope_->flags &
            (internal::Envelope::kReply | internal::Envelope::kEssential)) == 0;
  }

  // For Troupe's own modules.
  explicit Message(internal::Envelope* envelope) : envelope_(envelope) {}
  internal::Envelope* envelope() const { return envelope_; }
  // Removes the context, and gives it.
  MessageContext TakeContext();
  internal::Envelope* Release() { return std::exchange(envelope_, nullptr); }

 private:
  static void Destroy(internal::Envelope* envelope);

  internal::Envelope* envelope_ = nullptr;
};

}  // namespace troupe

#endif  // TROUPE_CORE_MESSAGE_H_
