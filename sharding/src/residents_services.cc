// What a shard does for its entities beyond passing mail: the journal's fence,
// the registry, reliable delivery, and keeping some of them running.
#include <atomic>
#include <utility>

#include "sharding/src/directory.h"
#include "sharding/src/registrar.h"
#include "sharding/src/residents.h"
#include "troupe/v1/delivery.pb.h"

namespace troupe::sharding {
namespace {

// It is not UTF-8, and so no entity's id.
constexpr char kReservedId[] = "\xff";

constexpr Duration kSingletonAbsence = std::chrono::seconds(1);
constexpr Duration kRememberedAbsence = std::chrono::seconds(10);
// The journal gives up sooner, unless the registry waits for its turn to load.
constexpr Duration kRegistryTimeout = std::chrono::seconds(30);

// Lets a shard hold an entity's mail back, as the entity itself could.
struct TaskRunner : Actor {
  using Actor::RunTask;
};

Task<> AwaitRemembered() {
  // If it fails, the registrar catches up once the journal is back.
  (co_await Residents::Current()->AskRegistrar(
       Registrar::EntityKey(EntityIdOf(CurrentActor())), ""))
      .IgnoreError();
}

}  // namespace

class Residents::Door final : public Recipient {
 public:
  Door(Residents& residents, std::string_view id)
      : residents_(&residents), id_(id) {}

  Receipt Deliver(Message message) override {
    {
      const Shard::Guard guard(residents_->shard());
      if (residents_->staying()) {
        return residents_->Deliver(id_, std::move(message));
      }
    }
    message.sender().Deliver(Message::Of(Failure{
        NotDelivered(absl::StatusCode::kUnavailable, "its shard is moving")}));
    return Receipt::Refused();
  }
  std::string Path() const override { return residents_->context_.PathOf(id_); }
  ActorSystem* System() const override {
    return residents_->context_.system.get();
  }

 private:
  const RefPtr<Residents> residents_;
  const std::string id_;
};

AnyRef Residents::Doorway(std::string_view id) {
  if (context_.singleton) id = SingletonName(context_.type.name);
  return AnyRef(MakeRef<Door>(*this, id));
}

void Residents::Begin() {
  if (const auto marks = saved_.extract(kReservedId)) {
    intake_ = MakeRef<Intake>(context_.system, marks.mapped());
  }
  if (!NeedsRegistry(context_.type)) return;
  // That of the shard's last stay here may not have stopped yet.
  static std::atomic<uint64_t> stays = 0;
  registrar_ =
      Spawn(parent_, Props::Of<Registrar>(),
            PercentEncode(kReservedId) + "registry-" + std::to_string(++stays))
          .value_or(AnyRef());
}

void Residents::End() {
  ended_ = true;
  registrar_.Stop();
  for (const auto& [id, timer] : std::exchange(absent_, {})) timer.Cancel();
}

SavedStates Residents::HandOver() {
  End();
  if (intake_) saved_[kReservedId] = intake_->Save();
  return std::move(saved_);
}

Receipt Residents::DeliverToShard(std::string_view id, Message message) {
  if (!message.Is<v1::DeliveryBatch>()) {
    return registrar_.Deliver(std::move(message));
  }
  if (!intake_) intake_ = MakeRef<Intake>(context_.system, "");
  intake_->Take(std::move(message), std::string(id), Doorway(id));
  return Receipt::Accepted();
}

void Residents::Revive(std::string_view id) {
  if (discarded_ || Has(id)) return;
  if (draining_) {
    absent_.try_emplace(std::string(id));
  } else {
    Start(id).IgnoreError();  // It fails only if the system is shutting down.
  }
}

void Residents::KeepRunning(const std::string& id, const Slot& stopped) {
  const bool remembered = context_.type.options.remember_entities;
  if (remembered && stopped.passivating) return Register(id, false);
  if (!remembered && !context_.singleton) return;
  Timer& timer = absent_[id];
  if (draining_) return;
  timer = context_.system->After(
      remembered ? kRememberedAbsence : kSingletonAbsence,
      [self = RefPtr(this), id] {
        const Shard::Guard guard(self->shard());
        if (self->absent_.contains(id)) self->Revive(id);
      });
}

void Residents::OnPassivating() {
  const std::string id = EntityIdOf(CurrentActor());
  const Shard::Guard guard(*shard_);
  slots_.at(id).passivating = true;
}

void Residents::AwaitRegistration(const AnyRef& entity) {
  Visit(entity,
        [](Actor& actor) { (actor.*&TaskRunner::RunTask)(AwaitRemembered()); });
}

void Residents::Register(std::string_view id, bool remember) {
  Message change = Message::Of(Registrar::Change{
      Registrar::EntityKey(id),
      remember ? std::optional<std::string>("") : std::nullopt, errand_});
  change.MarkEssential();
  registrar_.Deliver(std::move(change));
}

Residents::Errand Residents::TryErrand(bool urgent) {
  const Shard::Guard guard(*shard_);
  return !ended_ && (urgent || !draining_) ? errand_ : nullptr;
}

Future<Done> Residents::AskRegistrar(std::string key,
                                     std::optional<std::string> value) {
  return registrar_.Ask<Done>(
      Registrar::Change{std::move(key), std::move(value), errand_},
      kRegistryTimeout);
}

StreamId Residents::StreamOf(const AnyRef& actor) const {
  return {stored_type_, context_.singleton
                            ? std::string(SingletonName(stored_type_))
                            : EntityIdOf(actor)};
}

Future<Fence> Residents::AcquireFence() {
  if (!context_.persistent.load(std::memory_order_relaxed)) {
    context_.persistent = true;
    context_.wake();  // The type may passivate from now on.
  }
  return fence_->Acquire(*context_.system);
}

AnyRef Residents::Sibling(std::string_view id) const {
  // The id() of a persistent singleton that was renamed is its old name.
  if (context_.singleton && id == SingletonName(stored_type_))
    id = SingletonName(context_.type.name);
  const auto directory = context_.directory.lock();
  return directory ? directory->Get(id) : AnyRef();
}

}  // namespace troupe::sharding
