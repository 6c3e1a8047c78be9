#include "sharding/src/residents.h"

#include <algorithm>
#include <exception>
#include <optional>
#include <utility>

#include "sharding/src/registrar.h"
#include "sharding/src/shard.h"
#include "troupe/core/internal/exception.h"
#include "troupe/sharding/entity.h"
#include "troupe/v1/delivery.pb.h"

namespace troupe::sharding {
namespace {

constexpr Duration kAskAgainAfter = std::chrono::milliseconds(5);

// An entity that cannot save must not hold up its shard.
std::optional<std::string> Save(Actor& actor, const TypeContext& context) {
  auto* entity = dynamic_cast<Entity*>(&actor);
  if (entity == nullptr) return std::nullopt;
  try {
    return entity->SaveState();
  } catch (...) {
    context.system->log().Write(
        LogLevel::kError, CurrentActor().Path(),
        "moves without its state, since SaveState threw: " +
            internal::Describe(std::current_exception()));
    return std::nullopt;
  }
}

}  // namespace

std::string EntityIdOf(const AnyRef& actor) {
  return PercentDecode(NameOf(actor)).value();
}

Residents::Residents(RefPtr<Shard> shard, int number, AnyRef parent,
                     std::shared_ptr<Gate> lease)
    : Host(std::move(lease)),
      shard_(std::move(shard)),
      context_(shard_->context()),
      number_(number),
      stored_type_(StoredName(context_.type)),
      parent_(std::move(parent)),
      fence_(
          MakeRef<SharedFence>(stored_type_ + "/" + std::to_string(number))) {}

Residents::~Residents() = default;

Residents* Residents::Current() {
  return dynamic_cast<Residents*>(Host::Current());
}

Receipt Residents::Deliver(std::string_view id, Message message) {
  if (message.Is<v1::DeliveryBatch>() || message.Is<v1::StrayRow>()) {
    return DeliverToShard(id, std::move(message));
  }
  Slot* slot;
  if (const auto found = slots_.find(absl::string_view(id.data(), id.size()));
      found != slots_.end()) {
    slot = &found->second;
  } else if (const absl::StatusOr<Slot*> started = Start(id); started.ok()) {
    slot = *started;
  } else {
    return context_.Refuse(id, std::move(message), DeadLetterReason::kStopped,
                           std::string(started.status().message()));
  }
  if (context_.passivates()) slot->last_use = context_.system->Now();
  const Receipt receipt = slot->actor.Deliver(std::move(message));
  if (draining_) {
    AskToStop(*slot);
  } else if (slot->request != 0) {
    CancelStop(*slot);
  }
  return receipt;
}

absl::StatusOr<Residents::Slot*> Residents::Start(std::string_view id) {
  absl::StatusOr<AnyRef> actor =
      Spawn(parent_, context_.type.props, PercentEncode(id));
  if (!actor.ok()) return std::move(actor).status();
  auto& [key, slot] = *slots_.try_emplace(std::string(id)).first;
  slot.actor = *std::move(actor);
  slot.last_use = context_.system->Now();

  if (const auto saved = saved_.find(key); saved != saved_.end()) {
    Visit(slot.actor, [state = std::move(saved->second)](Actor& actor) {
      if (auto* entity = dynamic_cast<Entity*>(&actor)) {
        entity->RestoreState(state);
      }
    });
    saved_.erase(saved);
  }
  if (const auto absent = absent_.extract(key)) absent.mapped().Cancel();
  if (context_.type.options.remember_entities) AwaitRegistration(slot.actor);
  const size_t limit = context_.type.options.max_entities;
  if (context_.live.fetch_add(1, std::memory_order_relaxed) >= limit &&
      limit != 0) {
    context_.wake();
  }
  return &slot;
}

void Residents::Restore(SavedStates states) {
  saved_ = std::move(states);
  slots_.reserve(saved_.size());
  Begin();
  StartSaved();
  if (context_.singleton) Revive(SingletonName(context_.type.name));
}

void Residents::StartSaved() {
  for (auto next = saved_.begin(); next != saved_.end();) {
    const std::string& id = next++->first;  // Start() erases it.
    // It fails only if the system is shutting down.
    if (!slots_.contains(id)) Start(id).IgnoreError();
  }
  saved_.rehash(0);
}

void Residents::Drain() {
  draining_ = true;
  for (auto& [id, slot] : slots_) AskToStop(slot);
}

void Residents::Resume() {
  draining_ = false;
  for (auto& [id, slot] : slots_) CancelStop(slot);
  StartSaved();
  for (const auto& [id, timer] : std::exchange(absent_, {})) {
    timer.Cancel();
    Revive(id);
  }
  if (registrar_) registrar_.Deliver(Message::Of(Registrar::Tick{}));
}

void Residents::Discard() {
  discarded_ = true;
  End();
  for (auto& [id, slot] : slots_) {
    if (slot.request == 0) AskToStop(slot);
    slot.actor.Stop();
  }
}

void Residents::AddLastUses(std::vector<Instant>& times) const {
  for (const auto& [id, slot] : slots_) {
    if (slot.request == 0) times.push_back(slot.last_use);
  }
}

void Residents::Passivate(Instant limit) {
  for (auto& [id, slot] : slots_) {
    if (slot.request != 0 || slot.last_use >= limit) continue;
    context_.Count(Event::kPassivated);
    AskToStop(slot);
  }
}

bool Residents::Has(std::string_view id) const {
  return slots_.contains(absl::string_view(id.data(), id.size()));
}

std::vector<std::string> Residents::Ids(std::string_view prefix,
                                        size_t limit) const {
  std::vector<std::string_view> ids;
  for (const auto& [id, slot] : slots_) {
    if (id.starts_with(prefix)) ids.push_back(id);
  }
  const auto end = ids.begin() + std::min(limit, ids.size());
  std::partial_sort(ids.begin(), end, ids.end());
  return {ids.begin(), end};
}

void Residents::AskToStop(Slot& slot) {
  if (slot.request == 0) context_.live.fetch_sub(1, std::memory_order_relaxed);
  if (++last_request_ == 0) ++last_request_;
  slot.request = last_request_;
  slot.complied = false;
  Visit(slot.actor, StopRequest(slot.request));
}

// It runs in an entity, whose host therefore still lives.
absl::AnyInvocable<void(Actor&)> Residents::StopRequest(uint32_t request) {
  return [request](Actor& actor) { Current()->OnStopRequest(actor, request); };
}

void Residents::CancelStop(Slot& slot) {
  if (slot.request != 0) context_.live.fetch_add(1, std::memory_order_relaxed);
  slot.request = 0;
  slot.complied = false;
}

void Residents::OnStopRequest(Actor& actor, uint32_t request) {
  const AnyRef self = CurrentActor();
  std::string id = EntityIdOf(self);
  bool carry;
  {
    const Shard::Guard guard(*shard_);
    Slot& slot = slots_.at(id);
    if (slot.request != request || discarded_) return;
    if (HasSuspendedHandlers()) {
      // It is reentrant, and a stop would cancel those handlers.
      context_.system->After(kAskAgainAfter, [self, request] {
        Visit(self, StopRequest(request));
      });
      return;
    }
    slot.complied = true;
    carry = draining_ && !slot.passivating;
  }
  if (auto state = carry ? Save(actor, context_) : std::nullopt) {
    const Shard::Guard guard(*shard_);
    saved_.insert_or_assign(std::move(id), *std::move(state));
  }
  StopCurrentActor();
}

void Residents::OnStopped(const AnyRef& actor,
                          absl::FunctionRef<std::vector<Message>()> take_mail) {
  const std::string id = EntityIdOf(actor);
  const Shard::Guard guard(*shard_);
  if (actor == registrar_) return;
  const Slot slot = std::move(slots_.extract(id).mapped());
  if (slot.request == 0) context_.live.fetch_sub(1, std::memory_order_relaxed);

  if (!discarded_) KeepRunning(id, slot);

  // One that stops twice before any message cannot start: its mail would only
  // go round for ever.
  if (!discarded_ && !slot.unproven) {
    std::vector<Message> mail = take_mail();
    // Its own requests to stop are not for its successor.
    if (slot.passivating)
      std::erase_if(mail, [](const Message& message) {
        return message.Is<PoisonPill>();
      });
    if (draining_ && slot.complied) {
      // It has handled all that came through the shard. The rest was sent to
      // this very instance, and follows the entity to its next home.
      shard_->Requeue(id, std::move(mail));
    } else {
      Restart(id, std::move(mail));
    }
  }
  if (slots_.empty() && (draining_ || discarded_)) context_.wake();
}

void Residents::Restart(const std::string& id, std::vector<Message> mail) {
  if (mail.empty() && (draining_ || !saved_.contains(id))) return;
  if (const absl::StatusOr<Slot*> slot = Start(id);
      slot.ok() && !mail.empty()) {
    (*slot)->unproven = true;
    Visit((*slot)->actor, [this](Actor&) { OnProven(); });
  }
  for (Message& message : mail) Deliver(id, std::move(message));
}

void Residents::OnProven() {
  const std::string id = EntityIdOf(CurrentActor());
  const Shard::Guard guard(*shard_);
  slots_.at(id).unproven = false;
}

}  // namespace troupe::sharding
