#ifndef TROUPE_PERSISTENCE_SRC_KEEPER_H_
#define TROUPE_PERSISTENCE_SRC_KEEPER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "persistence/src/stream_writer.h"
#include "troupe/core/interceptor.h"
#include "troupe/persistence/home.h"
#include "troupe/persistence/persistent_actor.h"

namespace troupe::persistence {

class Keys;
struct Replayed;

// Runs one instance of a persistent actor: holds its mail while the state is
// recovered, stores its events, and holds its replies until they are stored.
// For the actor's own turn.
class Keeper final : public Interceptor {
 public:
  Keeper(PersistentActor& actor, PersistenceOptions options);
  ~Keeper();

  std::string id() const;
  uint64_t sequence() const { return sequence_; }
  PersistentHome* home() const { return home_; }

  void Append(std::span<PersistentActor::NewEvent> events);
  Future<Done> Flush();
  [[noreturn]] void Raise(const absl::Status& write_error);

  void Intercept(Message& message, bool for_handler) override;
  AnyRef Divert(const AnyRef& sender) override;
  void OnHandled() override;

 private:
  enum class Phase {
    kStale,  // The state is to be recovered before the next message.
    kReady,
    kRewound,   // The state is an old one, for one retried command.
    kRefusing,  // Recovery failed. The mail that waited for it is refused.
    kFailed,    // The next command tries again.
  };

  static Keeper& Of(Actor& actor);

  void InterceptKeyed(Message& message);
  // Puts the message back, and takes no mail until `task` has ended.
  void Hold(Message& message, Task<> task);
  // The same, for a task that replaces the state: it starts only once no
  // handler is suspended.
  void HoldAlone(Message& message, Task<> task);
  Task<> Exclusively(Task<> task);
  Task<> AwaitWrites();
  Task<> FailActor(absl::Status write_error);

  Task<> Recover();
  Task<absl::Status> TryToRecover();
  Task<> Rewind();
  Task<absl::StatusOr<Replayed>> ReplayInto(const StreamId& stream,
                                            uint64_t through);
  void OnRecoveryFailed(const absl::Status& error);
  absl::StatusOr<StreamId> Identify() const;
  void RetireWriter();

  void RequireState() const;
  absl::Status Apply(std::string_view type, const std::string& payload);
  void AddSnapshot(StreamChange& change);

  PersistentActor& actor_;
  const PersistenceOptions options_;
  PersistentHome* const home_;  // Null unless it is an entity.

  Phase phase_ = Phase::kStale;
  bool announced_ = false;  // OnRecovered has run.
  int failed_recoveries_ = 0;
  absl::Status recovery_error_;
  Timer retry_;

  std::shared_ptr<Engine> engine_;
  std::shared_ptr<StreamWriter> writer_;
  std::unique_ptr<Keys> keys_;  // Made for the first key.
  // By the command that is running, or by all that overlap.
  uint64_t appends_ = 0;
  uint64_t sequence_ = 0;
  uint64_t rewound_from_ = 0;
  uint64_t snapshot_ = 0;  // The last that is known to be good.
  uint64_t snapshot_due_ = 0;
};

}  // namespace troupe::persistence

#endif  // TROUPE_PERSISTENCE_SRC_KEEPER_H_
