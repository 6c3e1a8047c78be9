// Reliable delivery: a producer keeps each message, and sends it again until
// its consumer has handled it.
//
//   troupe::Producer producer(
//       *system.TrySpawn(*troupe::ProducerProps({.queue = "mail"}), "mail"));
//   co_await producer.Send(inboxes.Get("alice"), letter);
#ifndef TROUPE_SHARDING_DELIVERY_H_
#define TROUPE_SHARDING_DELIVERY_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "troupe/core/props.h"
#include "troupe/core/ref.h"

namespace troupe {

inline constexpr size_t kMaxReliableMessageBytes = 4 << 20;
inline constexpr size_t kMaxOriginBytes = 1536;

struct ProducerOptions {
  // Names a queue in the journal, through which messages outlive the producer's
  // crash. Only one producer at a time can use a name. If it is empty they are
  // kept in memory, and carried along when the producer moves.
  std::string queue;

  // How many messages travel to one consumer at once. From 1 to 1,000.
  size_t window = 50;
  // Past either of these in unconfirmed messages, Send fails.
  size_t max_messages = 100'000;
  size_t max_bytes = 256 << 20;

  // How long a confirmation is awaited. Known failures are retried sooner.
  Duration resend_after = std::chrono::seconds(5);
};

// The recipe for a producer's actor. Spawn it, or make it a singleton so that
// it outlives its node.
absl::StatusOr<Props> ProducerProps(ProducerOptions options = {});

// Makes a Send safe to repeat: it adds nothing unless `number` is the highest
// yet under `name`. So do not send a number before the last has been accepted.
struct Origin {
  std::string name;
  uint64_t number = 0;
};

// The way to a producer's actor, on any node. Copyable and thread-safe.
//
// A consumer is an entity, a singleton or an actor under /user, and needs no
// code for it. It gets its messages one at a time, in the order of the sends,
// and confirms each by answering, with an error too. If its handler throws or
// its node crashes, the unconfirmed ones come again, and a persistent consumer
// skips those whose events it has stored.
class Producer {
 public:
  explicit Producer(AnyRef actor) : actor_(std::move(actor)) {}

  // Ends once the producer has the protobuf message: on disk, if it has a
  // queue. It does not wait for the consumer.
  template <class T, class M>
  Future<Done> Send(const Ref<T>& to, const M& message,
                    Origin origin = {}) const {
    static_assert(internal::Takes<T, M>,
                  "the consumer does not accept this message type");
    return Send(static_cast<const AnyRef&>(to), message, std::move(origin));
  }
  Future<Done> Send(const AnyRef& to, const google::protobuf::Message& message,
                    Origin origin = {}) const;

  // Ends once less than a window waits for `to`. Await it before each Send to
  // go at that consumer's pace.
  Future<Done> AwaitRoom(const AnyRef& to,
                         Duration timeout = kDefaultAskTimeout) const;

  // Ends once all that the producer has now is confirmed.
  Future<Done> AwaitConfirmed(Duration timeout = kDefaultAskTimeout) const;

 private:
  AnyRef actor_;
};

}  // namespace troupe

#endif  // TROUPE_SHARDING_DELIVERY_H_
