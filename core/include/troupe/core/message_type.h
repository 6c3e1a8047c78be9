#ifndef TROUPE_CORE_MESSAGE_TYPE_H_
#define TROUPE_CORE_MESSAGE_TYPE_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace troupe {

namespace internal {
struct Envelope;
}  // namespace internal

// What Troupe knows of a message's C++ type. There is one for each type M,
// kTypeOf<M>, so addresses can be compared.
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

}  // namespace troupe

#endif  // TROUPE_CORE_MESSAGE_TYPE_H_
