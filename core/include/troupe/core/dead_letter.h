// Events on the bus for messages that no handler took.
#ifndef TROUPE_CORE_DEAD_LETTER_H_
#define TROUPE_CORE_DEAD_LETTER_H_

#include <memory>
#include <string>
#include <string_view>

#include "troupe/core/message.h"

namespace troupe {

enum class DeadLetterReason {
  kNoRecipient,  // Nothing is at that path, or the ask has ended.
  kStopped,
  kOverflow,     // A mailbox, a buffer or the node's memory budget is full.
  kUnreachable,  // Its node cannot be reached.
  kInvalid,      // It is too large, or cannot be serialised or parsed.
  kUnhandled,    // The actor has no handler for it.
};
inline constexpr int kDeadLetterReasons = 6;

// "no_recipient", "stopped", ...
std::string_view NameOf(DeadLetterReason reason);

// A message that is known not to have arrived.
struct DeadLetter {
  std::shared_ptr<const Message> message;  // It knows its sender.
  std::string recipient;
  DeadLetterReason reason;
  std::string cause;
};

// A message that reached an actor with no handler for it.
struct UnhandledMessage : DeadLetter {};

// A dead letter fails its ask, which may run a user's callback. While one of
// these lives, this thread's dead letters wait, so that it can deliver messages
// under a lock. Declare it before the lock.
class DeferDeadLetters {
 public:
  DeferDeadLetters();
  ~DeferDeadLetters();
  DeferDeadLetters(const DeferDeadLetters&) = delete;
  DeferDeadLetters& operator=(const DeferDeadLetters&) = delete;
};

}  // namespace troupe

#endif  // TROUPE_CORE_DEAD_LETTER_H_
