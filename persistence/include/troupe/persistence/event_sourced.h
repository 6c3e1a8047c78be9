#ifndef TROUPE_PERSISTENCE_EVENT_SOURCED_H_
#define TROUPE_PERSISTENCE_EVENT_SOURCED_H_

#include <array>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "google/protobuf/message.h"
#include "troupe/persistence/persistent_actor.h"

namespace troupe {

// An actor whose state is the sum of its stored events.
//
//   class Account : public troupe::EventSourced<Account, Balance> {
//    public:
//     using Accepts = troupe::Messages<Deposit>;
//     troupe::Task<Balance> On(const Deposit& deposit) {
//       Deposited event;
//       event.set_amount(deposit.amount());
//       co_await Persist(event);
//       co_return state();
//     }
//     static void Apply(Balance& state, const Deposited& event) {
//       state.set_amount(state.amount() + event.amount());
//     }
//   };
//
// Events are protobuf messages. So is a state that is to have snapshots. The
// class may also have, in public:
//
//   using PastEvents = troupe::Messages<A, B>;  stored once, but no longer
//   static New Upgrade(const A&);               goes before Apply
//   std::vector<std::string> Tags(const A&);    for QueryTag
template <class Derived, class State>
class EventSourced : public PersistentActor {
 protected:
  explicit EventSourced(PersistenceOptions options = {})
      : PersistentActor(std::move(options)) {
    if constexpr (requires { typename Derived::PastEvents; }) {
      Know(typename Derived::PastEvents());
    }
  }

  const State& state() const { return state_; }

  // Applies the events and stores them, all or none. Await it: other mail waits
  // meanwhile.
  template <class... Events>
  Stored Persist(const Events&... events) {
    PersistAsync(events...);
    return Flush();
  }

  // The same with no waiting, so that many commands share one write. Replies
  // are held until the events are on disk. What the handler tells is not.
  template <class... Events>
  void PersistAsync(const Events&... events) {
    std::array<NewEvent, sizeof...(Events)> batch = {Describe(events)...};
    Append(batch);
  }
  template <class Event>
  void PersistAsync(const std::vector<Event>& events) {
    std::vector<NewEvent> batch;
    batch.reserve(events.size());
    for (const Event& event : events) batch.push_back(Describe(event));
    Append(batch);
  }

 private:
  struct EventType {
    const google::protobuf::Descriptor* (*descriptor)();
    bool (*apply)(State& state, const std::string& payload);
  };

  static std::vector<EventType>& KnownTypes() {
    static auto* const types = new std::vector<EventType>;
    return *types;
  }

  template <class Event>
  static bool Register() {
    static_assert(internal::ProtobufMessage<Event>,
                  "an event is a protobuf message");
    KnownTypes().push_back(
        {&Event::descriptor, [](State& state, const std::string& payload) {
           Event event;
           if (!event.ParseFromString(payload)) return false;
           Fold(state, event);
           return true;
         }});
    return true;
  }

  // Naming it registers the event at start-up.
  template <class Event>
  static inline const bool kKnown = Register<Event>();

  template <class... Events>
  static void Know(Messages<Events...>) {
    (static_cast<void>(kKnown<Events>), ...);
  }

  template <class Event>
  static void Fold(State& state, const Event& event) {
    if constexpr (!requires { Derived::Upgrade(event); }) {
      Derived::Apply(state, event);
    } else if constexpr (std::is_same_v<decltype(Derived::Upgrade(event)),
                                        Event>) {
      Derived::Apply(state, Derived::Upgrade(event));
    } else {
      Fold(state, Derived::Upgrade(event));
    }
  }

  template <class Event>
  NewEvent Describe(const Event& event) {
    Know(Messages<Event>());
    Derived& self = static_cast<Derived&>(*this);
    if constexpr (requires { self.Tags(event); }) {
      return {&event, self.Tags(event)};
    } else {
      return {&event, {}};
    }
  }

  void ResetState() final { state_ = State(); }

  Applied ApplyStored(std::string_view type, const std::string& payload) final {
    for (const EventType& known : KnownTypes()) {
      if (known.descriptor()->full_name() != type) continue;
      return known.apply(state_, payload) ? Applied::kYes
                                          : Applied::kUnparsable;
    }
    return Applied::kUnknownType;
  }

  google::protobuf::Message* SnapshotState() final {
    if constexpr (internal::ProtobufMessage<State>) {
      return &state_;
    } else {
      return nullptr;
    }
  }

  bool EventsReplace() const final { return false; }

  State state_ = State();
};

}  // namespace troupe

#endif  // TROUPE_PERSISTENCE_EVENT_SOURCED_H_
