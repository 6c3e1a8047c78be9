#ifndef TROUPE_CLUSTER_SRC_PUBSUB_SUBSCRIBER_H_
#define TROUPE_CLUSTER_SRC_PUBSUB_SUBSCRIBER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "troupe/core/mutex.h"
#include "troupe/core/ref.h"

namespace troupe::pubsub {

// One subscription of a local recipient, with a bound on what waits for it.
//
// As its backlog grows it slows the publishers, so that one that is only a
// little slower than they are loses nothing. One that stays far behind stops
// slowing them, and past its limit it loses messages. Thread-safe.
class Subscriber {
 public:
  Subscriber(AnyRef ref, size_t max_backlog)
      : ref_(std::move(ref)), max_backlog_(max_backlog) {}

  const AnyRef& ref() const { return ref_; }
  void set_max_backlog(size_t bytes) { max_backlog_ = bytes; }

  // `weight` is the message's, and `fan_out` how many get a copy here.
  Receipt Offer(Message message, size_t weight, size_t fan_out) {
    if (bytes_.load(kRelaxed) >= review_at_.load(kRelaxed)) [[unlikely]] {
      return OfferAfterReview(std::move(message), weight, fan_out);
    }
    return {.accepted = Deliver(std::move(message), weight)};
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  struct Mark {
    uint64_t count;
    uint64_t bytes;
  };

  bool Deliver(Message message, size_t weight) {
    if (!ref_.recipient()->Deliver(std::move(message)).accepted) return false;
    count_.store(count_.load(kRelaxed) + 1, kRelaxed);
    bytes_.store(bytes_.load(kRelaxed) + weight + sizeof(internal::Envelope),
                 kRelaxed);
    return true;
  }
  Receipt OfferAfterReview(Message message, size_t weight, size_t fan_out);
  // The delay for the publisher, or -1 if the backlog is at its limit.
  int Review(size_t fan_out);

  const AnyRef ref_;
  std::atomic<size_t> max_backlog_;
  // What has been delivered. As in a mailbox, senders count with no atomic
  // increment, so racing ones may count as one.
  std::atomic<uint64_t> count_ = 0;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<uint64_t> review_at_ = 0;  // In bytes.

  SpinLock lock_;
  // Points in the deliveries. It has handled all before the first.
  std::vector<Mark> marks_ ABSL_GUARDED_BY(lock_) = {{0, 0}};
  Instant behind_since_ ABSL_GUARDED_BY(lock_) = Instant::max();
};

}  // namespace troupe::pubsub

#endif  // TROUPE_CLUSTER_SRC_PUBSUB_SUBSCRIBER_H_
