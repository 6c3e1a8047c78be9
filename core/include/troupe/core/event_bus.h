#ifndef TROUPE_CORE_EVENT_BUS_H_
#define TROUPE_CORE_EVENT_BUS_H_

#include <memory>
#include <string_view>
#include <utility>

#include "troupe/core/message.h"
#include "troupe/core/ref.h"

namespace troupe {

// Sends copies of events to the actors that subscribed to their type or topic,
// until they unsubscribe or stop. Subscribing twice adds nothing. Thread-safe.
class EventBus {
 public:
  EventBus();
  ~EventBus();

  template <class M>
  void Subscribe(const AnyRef& subscriber) {
    Add(&kTypeOf<M>, {}, subscriber);
  }
  void Subscribe(std::string_view topic, const AnyRef& subscriber) {
    Add(nullptr, topic, subscriber);
  }

  template <class M>
  void Unsubscribe(const AnyRef& subscriber) {
    Remove(&kTypeOf<M>, {}, subscriber);
  }
  void Unsubscribe(std::string_view topic, const AnyRef& subscriber) {
    Remove(nullptr, topic, subscriber);
  }

  // These return how many subscribers accepted the event.
  template <class M>
  int Publish(M&& event) {
    return Send(&kTypeOf<internal::Sent<M>>, {}, Box(std::forward<M>(event)));
  }
  template <class M>
  int Publish(std::string_view topic, M&& event) {
    return Send(nullptr, topic, Box(std::forward<M>(event)));
  }

  // Ends every subscription, and takes no more.
  void Clear();

 private:
  class Channels;

  template <class M>
  static Message Box(M&& event) {
    static_assert(internal::Copyable<internal::Sent<M>>(),
                  "an event must be copyable");
    return Message::Of(std::forward<M>(event));
  }

  void Add(const MessageType* type, std::string_view topic,
           const AnyRef& subscriber);
  void Remove(const MessageType* type, std::string_view topic,
              const AnyRef& subscriber);
  int Send(const MessageType* type, std::string_view topic, Message event);

  const RefPtr<Channels> channels_;
};

}  // namespace troupe

#endif  // TROUPE_CORE_EVENT_BUS_H_
