#ifndef TROUPE_SHARDING_SRC_RESIDENTS_H_
#define TROUPE_SHARDING_SRC_RESIDENTS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sharding/src/intake.h"
#include "sharding/src/shared_fence.h"
#include "sharding/src/type_context.h"
#include "troupe/core/host.h"
#include "troupe/persistence/home.h"

namespace troupe::sharding {

class Shard;

// What entities have saved, by id.
using SavedStates = absl::flat_hash_map<std::string, std::string>;

// The entities of one shard, for one stay of that shard on this node.
//
// The shard's lock guards it. Callers hold that lock, except for what runs in
// an entity. An entity that stops with unread mail is started again for it, so
// no message can be lost in a race with a stop.
class Residents final : public Host, public PersistentHome {
 public:
  // While one is held, the shard is not released.
  using Errand = std::shared_ptr<const bool>;

  // Entities run as children of `parent`, behind `lease`.
  Residents(RefPtr<Shard> shard, int number, AnyRef parent,
            std::shared_ptr<Gate> lease);
  ~Residents() override;

  // Those of the running actor, if it is an entity.
  static Residents* Current();

  Shard& shard() const { return *shard_; }
  int number() const { return number_; }
  const std::string& stored_type() const { return stored_type_; }
  size_t size() const { return slots_.size(); }

  // Starts the entity if need be.
  Receipt Deliver(std::string_view id, Message message);

  // Begins the stay, and starts an entity for each state.
  void Restore(SavedStates states);
  // Has every entity finish its mail, save its state and stop.
  void Drain();
  void Resume();
  bool drained() const {
    return draining_ && slots_.empty() && errand_.use_count() == 1;
  }
  // Ends the stay, once it has drained.
  SavedStates HandOver();
  // Stops every entity now. Their mail becomes dead letters.
  void Discard();

  // Adds when each live entity last got a message.
  void AddLastUses(std::vector<Instant>& times) const;
  // Stops those whose last message came before `limit`, unless another comes.
  void Passivate(Instant limit);
  bool Has(std::string_view id) const;
  // The first `limit` ids that start with `prefix`, in order.
  std::vector<std::string> Ids(std::string_view prefix, size_t limit) const;

  // Starts an entity that should be running, now or when a move is called off.
  void Revive(std::string_view id);
  // Has the registry remember or forget an entity.
  void Register(std::string_view id, bool remember);

  // Callers of the rest do not hold the lock.

  // Null once the stay is over and, unless it is urgent, while the shard
  // drains.
  Errand TryErrand(bool urgent);
  // For an entity: sets or erases a row of the registry.
  Future<Done> AskRegistrar(std::string key, std::optional<std::string> value);
  // Reaches the entity with that id in the journal, past the gate. While the
  // shard drains, asks fail as not delivered, with no dead letter: their
  // senders will try again.
  AnyRef Doorway(std::string_view id);

  StreamId StreamOf(const AnyRef& actor) const override;
  Future<Fence> AcquireFence() override;
  void OnFenced(const Fence& fence) override { fence_->Forget(fence); }
  AnyRef Sibling(std::string_view id) const override;
  void OnPassivating() override;

  void OnStopped(const AnyRef& actor,
                 absl::FunctionRef<std::vector<Message>()> take_mail) override;

 private:
  struct Slot {
    AnyRef actor;
    Instant last_use;  // Kept only if the type passivates.
    // The request to stop that is last in its mailbox, or zero. A message that
    // comes after a request cancels it.
    uint32_t request = 0;
    bool complied = false;  // With that request.
    // Started again for unread mail, and not yet seen to run.
    bool unproven = false;
    bool passivating = false;  // By its own wish.
  };
  using Slots = absl::flat_hash_map<std::string, Slot>;

  class Door;

  bool staying() const { return !draining_ && !discarded_; }
  Receipt DeliverToShard(std::string_view id, Message message);
  void Begin();
  void End();
  static void AwaitRegistration(const AnyRef& entity);
  void KeepRunning(const std::string& id, const Slot& stopped);
  absl::StatusOr<Slot*> Start(std::string_view id);
  void StartSaved();
  void Restart(const std::string& id, std::vector<Message> mail);
  void AskToStop(Slot& slot);
  static absl::AnyInvocable<void(Actor&)> StopRequest(uint32_t request);
  void CancelStop(Slot& slot);

  // These run in an entity, and take the lock.
  void OnStopRequest(Actor& actor, uint32_t request);
  void OnProven();

  const RefPtr<Shard> shard_;
  TypeContext& context_;
  const int number_;
  const std::string stored_type_;
  const AnyRef parent_;
  const RefPtr<SharedFence> fence_;
  const Errand errand_ = std::make_shared<bool>();
  AnyRef registrar_;  // If the type needs one. Set before any entity starts.
  RefPtr<Intake> intake_;  // Made for the first batch.
  // Singletons and remembered entities that should run, and when they will.
  absl::flat_hash_map<std::string, Timer> absent_;

  Slots slots_;
  SavedStates saved_;  // Of entities that have stopped, or are about to.
  uint32_t last_request_ = 0;
  bool draining_ = false;
  bool discarded_ = false;
  bool ended_ = false;  // Discarded or released.
};

// The id of an entity, from its actor's name.
std::string EntityIdOf(const AnyRef& actor);

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_RESIDENTS_H_
