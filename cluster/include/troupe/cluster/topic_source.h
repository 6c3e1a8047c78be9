// A pub/sub topic as a stream. Link troupe::streams as well.
#ifndef TROUPE_CLUSTER_TOPIC_SOURCE_H_
#define TROUPE_CLUSTER_TOPIC_SOURCE_H_

#include <cstddef>
#include <functional>
#include <string>
#include <utility>

#include "troupe/cluster/pub_sub.h"
#include "troupe/streams/queue.h"
#include "troupe/streams/sources.h"

namespace troupe::streams {

struct TopicOptions {
  size_t capacity = 1024;
  // Publishers are never slowed. With kBackpressure, what the buffer has no
  // room for waits as mail, up to `subscribe.max_backlog_bytes`.
  Overflow overflow = Overflow::kBackpressure;
  SubscribeOptions subscribe;

  // Called, on any thread, once every member knows of a run's subscription.
  std::function<void()> on_subscribed;
};

// Each run subscribes, until it ends, and emits the topic's messages of type T.
// Those of other types are unhandled. It fails if the subscription does.
template <class T>
Source<T> FromTopic(std::string topic, TopicOptions options = {}) {
  return Defer([topic, options](const Context& context) {
    const Queue<T> queue(options.capacity, options.overflow);
    const AnyRef subscriber = context.spawner().Spawn<internal::Feeder<T>>(
        kAnonymous, queue, options.overflow);
    PubSub(context.system())
        .Subscribe(topic, subscriber, options.subscribe)
        .Then([queue, notify = options.on_subscribed](
                  const absl::StatusOr<Done>& subscribed) {
          if (!subscribed.ok()) return queue.Fail(subscribed.status());
          if (notify) notify();
        });
    return queue.source();
  });
}

}  // namespace troupe::streams

#endif  // TROUPE_CLUSTER_TOPIC_SOURCE_H_
