#ifndef TROUPE_SHARDING_SRC_RESIDENTS_H_
#define TROUPE_SHARDING_SRC_RESIDENTS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sharding/src/type_context.h"
#include "troupe/core/host.h"

namespace troupe::sharding {

class Shard;

// What entities have saved, by id.
using SavedStates = absl::flat_hash_map<std::string, std::string>;

// The entities of one shard, for one stay of that shard on this node.
//
// The shard's lock guards it. Callers hold that lock, except for what runs in
// an entity. An entity that stops with unread mail is started again for it, so
// no message can be lost in a race with a stop.
class Residents final : public Host {
 public:
  // Entities run as children of `parent`, behind `lease`.
  Residents(RefPtr<Shard> shard, AnyRef parent, std::shared_ptr<Gate> lease);
  ~Residents() override;

  // Those of the running actor, if it is an entity.
  static Residents* Current();

  Shard& shard() const { return *shard_; }
  size_t size() const { return slots_.size(); }

  // Starts the entity if need be.
  Receipt Deliver(std::string_view id, Message message);

  // Starts an entity for each state.
  void Restore(SavedStates states);
  // Has every entity finish its mail, save its state and stop.
  void Drain();
  void Resume();
  bool drained() const { return draining_ && slots_.empty(); }
  SavedStates TakeSaved() { return std::move(saved_); }
  // Stops every entity now. Their mail becomes dead letters.
  void Discard();

  // Adds when each live entity last got a message.
  void AddLastUses(std::vector<Instant>& times) const;
  // Stops those whose last message came before `limit`, unless another comes.
  void Passivate(Instant limit);
  bool Has(std::string_view id) const;
  // The first `limit` ids that start with `prefix`, in order.
  std::vector<std::string> Ids(std::string_view prefix, size_t limit) const;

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
  };
  using Slots = absl::flat_hash_map<std::string, Slot>;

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
  const AnyRef parent_;

  Slots slots_;
  SavedStates saved_;  // Of entities that have stopped, or are about to.
  uint32_t last_request_ = 0;
  bool draining_ = false;
  bool discarded_ = false;
};

// The id of an entity, from its actor's name.
std::string EntityIdOf(const AnyRef& actor);

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_RESIDENTS_H_
