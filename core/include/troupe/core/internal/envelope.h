#ifndef TROUPE_CORE_INTERNAL_ENVELOPE_H_
#define TROUPE_CORE_INTERNAL_ENVELOPE_H_

#include <atomic>
#include <cstdint>

#include "troupe/core/internal/pool.h"
#include "troupe/core/message_type.h"

namespace troupe {
class Recipient;
}  // namespace troupe

namespace troupe::internal {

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

}  // namespace troupe::internal

#endif  // TROUPE_CORE_INTERNAL_ENVELOPE_H_
