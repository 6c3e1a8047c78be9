#ifndef TROUPE_CORE_SRC_MAILBOX_H_
#define TROUPE_CORE_SRC_MAILBOX_H_

#include <atomic>
#include <cstdint>

#include "troupe/core/internal/envelope.h"

namespace troupe::internal {

// A many-producer, one-consumer list, in two halves so that its owner can keep
// them on different cache lines.
//
// `last` is null while the actor is idle. So the one exchange that adds a
// message also tells exactly one sender to schedule the actor. That exchange
// acquires what the previous turn released in TryIdle.
struct MailboxFront {
  QueueLink stub;                    // Its `next` is the first message.
  std::atomic<uint32_t> popped = 0;  // The last ticket taken.
};

struct MailboxBack {
  // It starts as scheduled.
  explicit MailboxBack(MailboxFront& front) : last(&front.stub) {}

  std::atomic<QueueLink*> last;
  // Senders count with no atomic increment, so racing ones may count as one.
  std::atomic<uint32_t> pushed = 0;
};

class Mailbox {
 public:
  Mailbox(MailboxBack& back, MailboxFront& front)
      : back_(back), front_(front) {}

  // True if the actor was idle, and the caller must now see to it.
  bool Push(Envelope* envelope) {
    envelope->next.store(nullptr, std::memory_order_relaxed);
    envelope->ticket = back_.pushed.load(std::memory_order_relaxed) + 1;
    back_.pushed.store(envelope->ticket, std::memory_order_relaxed);
    QueueLink* previous =
        back_.last.exchange(envelope, std::memory_order_acq_rel);
    (previous != nullptr ? previous : &front_.stub)
        ->next.store(envelope, std::memory_order_release);
    return previous == nullptr;
  }

  // Like Push with no message, but only if the actor is idle.
  bool TryClaim() {
    QueueLink* idle = nullptr;
    return back_.last.load(std::memory_order_relaxed) == idle &&
           back_.last.compare_exchange_strong(idle, &front_.stub,
                                              std::memory_order_acq_rel);
  }

  // Null does not prove it empty: a sender between its exchange and its link
  // hides all that follows.
  Envelope* Pop() {
    QueueLink* first = front_.stub.next.load(std::memory_order_acquire);
    if (first == nullptr) return nullptr;
    QueueLink* second = first->next.load(std::memory_order_acquire);
    front_.stub.next.store(second, std::memory_order_relaxed);
    if (QueueLink* expected = first;
        second == nullptr &&
        !back_.last.compare_exchange_strong(expected, &front_.stub,
                                            std::memory_order_acq_rel)) {
      // A sender is about to write to `first`, so it has to stay.
      front_.stub.next.store(first, std::memory_order_relaxed);
      return nullptr;
    }
    auto* envelope = static_cast<Envelope*>(first);
    front_.popped.store(envelope->ticket, std::memory_order_relaxed);
    return envelope;
  }

  // For the consumer.
  bool Empty() const {
    return back_.last.load(std::memory_order_acquire) == &front_.stub;
  }

  // Succeeds only if it is empty. The caller then must not touch the actor.
  bool TryIdle() {
    QueueLink* expected = &front_.stub;
    return back_.last.load(std::memory_order_relaxed) == expected &&
           back_.last.compare_exchange_strong(expected, nullptr,
                                              std::memory_order_acq_rel);
  }

  static uint32_t Depth(const MailboxBack& back, const MailboxFront& front) {
    const uint32_t pushed = back.pushed.load(std::memory_order_relaxed);
    const auto depth = static_cast<int32_t>(
        pushed - front.popped.load(std::memory_order_relaxed));
    return depth > 0 ? depth : 0;
  }

 private:
  MailboxBack& back_;
  MailboxFront& front_;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_MAILBOX_H_
