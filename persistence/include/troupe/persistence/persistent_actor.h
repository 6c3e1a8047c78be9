#ifndef TROUPE_PERSISTENCE_PERSISTENT_ACTOR_H_
#define TROUPE_PERSISTENCE_PERSISTENT_ACTOR_H_

#include <chrono>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "troupe/core/actor.h"
#include "troupe/core/status_error.h"

namespace troupe {

namespace persistence {
class Keeper;
}  // namespace persistence

// A call to Persist that is over either limit fails, and stores nothing.
inline constexpr size_t kMaxPersistBytes = 16 << 20;
inline constexpr size_t kMaxTagBytes = 255;

struct PersistenceOptions {
  // Names the history of an actor that is no entity. By default, its path.
  std::string id;

  // A snapshot is stored after this many events, or with 0 never.
  uint64_t snapshot_every = 1000;
  // The older ones stand in for one that is damaged.
  uint64_t keep_snapshots = 2;
  // Deletes the events that the oldest snapshot covers. Queries then miss them,
  // and `snapshot_version` can no longer be raised.
  bool delete_events = false;
  // Snapshots of any other version are ignored, and the events are replayed.
  // Raise it when Apply or the meaning of the state changes.
  uint32_t snapshot_version = 0;

  // An idempotency key is remembered for at least this long.
  Duration keep_keys_for = std::chrono::hours(24);
};

// Events could not be stored, or may not have been. The ask gets its status.
class PersistError : public StatusError {
  using StatusError::StatusError;
};

// What EventSourced and DurableState have in common.
//
// The state is recovered after PreStart and before the first message. If that
// fails, the mail is refused with the cause, and it is tried again. No reply
// leaves before the events that came before it are on disk. A stop lets the
// actor finish the mail that it has.
class PersistentActor : public Actor {
 public:
  static constexpr bool kPersistent = true;

  ~PersistentActor() override;

 protected:
  // `co_await` ends once the events are on disk, or throws PersistError.
  struct [[nodiscard]] Stored {
    bool await_ready() const { return false; }
    bool await_suspend(std::coroutine_handle<> handle) {
      return future.Suspend(handle);
    }
    void await_resume();

    internal::AnyFuture future;
    persistence::Keeper* keeper;
  };

  explicit PersistentActor(PersistenceOptions options);

  // Once for each instance, when its state is first there.
  virtual void OnRecovered() {}

  // The entity id. For any other actor, the id in its options or else its name.
  std::string id() const;
  // The number of the last event in the state.
  uint64_t sequence() const;

  // Another entity of this type. Unlike Self(), Sibling(id()) follows this one
  // through moves and passivation. Empty in an ordinary actor.
  AnyRef Sibling(std::string_view id) const;
  // Stops after the mail that is queued now.
  void Passivate();

  // Waits for all that PersistAsync was given.
  Stored Flush();

  // The rest is for the two templates.

  struct NewEvent {
    const google::protobuf::Message* message;
    std::vector<std::string> tags;
  };
  enum class Applied { kYes, kUnknownType, kUnparsable };

  // Applies the events, and starts to store them as one.
  void Append(std::span<NewEvent> events);

 private:
  friend class persistence::Keeper;

  virtual void ResetState() = 0;
  virtual Applied ApplyStored(std::string_view type,
                              const std::string& payload) = 0;
  // Null if the state takes no snapshots.
  virtual google::protobuf::Message* SnapshotState() = 0;
  // Whether each event makes the earlier ones needless.
  virtual bool EventsReplace() const = 0;

  const std::unique_ptr<persistence::Keeper> keeper_;
};

}  // namespace troupe

#endif  // TROUPE_PERSISTENCE_PERSISTENT_ACTOR_H_
