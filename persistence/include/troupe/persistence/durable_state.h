#ifndef TROUPE_PERSISTENCE_DURABLE_STATE_H_
#define TROUPE_PERSISTENCE_DURABLE_STATE_H_

#include <string>
#include <string_view>
#include <utility>

#include "google/protobuf/message.h"
#include "troupe/persistence/persistent_actor.h"

namespace troupe {

// An actor that stores only the latest value of its state, a protobuf message.
//
//   class Profile : public troupe::DurableState<Person> {
//     ...
//     troupe::Task<> On(const Rename& rename) {
//       Person next = state();
//       next.set_name(rename.name());
//       co_await Persist(next);
//     }
template <class State>
class DurableState : public PersistentActor {
 protected:
  explicit DurableState(PersistenceOptions options = {})
      : PersistentActor(std::move(options)) {}

  const State& state() const { return state_; }

  // Replaces the state and stores it. Await it: other mail waits meanwhile.
  Stored Persist(const State& next) {
    PersistAsync(next);
    return Flush();
  }

  // The same with no waiting. Replies are held until it is on disk.
  void PersistAsync(const State& next) {
    NewEvent event{&next, {}};
    Append({&event, 1});
  }

 private:
  void ResetState() final { state_.Clear(); }

  Applied ApplyStored(std::string_view type, const std::string& payload) final {
    if (State::descriptor()->full_name() != type) return Applied::kUnknownType;
    return state_.ParseFromString(payload) ? Applied::kYes
                                           : Applied::kUnparsable;
  }

  google::protobuf::Message* SnapshotState() final { return nullptr; }
  bool EventsReplace() const final { return true; }

  State state_;
};

}  // namespace troupe

#endif  // TROUPE_PERSISTENCE_DURABLE_STATE_H_
