#include "troupe/persistence/persistent_actor.h"

#include <utility>

#include "persistence/src/keeper.h"

namespace troupe {

PersistentActor::PersistentActor(PersistenceOptions options)
    : keeper_(
          std::make_unique<persistence::Keeper>(*this, std::move(options))) {}

PersistentActor::~PersistentActor() = default;

std::string PersistentActor::id() const { return keeper_->id(); }
uint64_t PersistentActor::sequence() const { return keeper_->sequence(); }

AnyRef PersistentActor::Sibling(std::string_view id) const {
  return keeper_->home() != nullptr ? keeper_->home()->Sibling(id) : AnyRef();
}

void PersistentActor::Passivate() {
  if (keeper_->home() != nullptr) keeper_->home()->OnPassivating();
  Self().Deliver(Message::Of(PoisonPill{}));
}

void PersistentActor::Append(std::span<NewEvent> events) {
  keeper_->Append(events);
}

PersistentActor::Stored PersistentActor::Flush() {
  return {keeper_->Flush().Erase(), keeper_.get()};
}

void PersistentActor::Stored::await_resume() {
  const Message result = future.Take();
  if (const Failure* failure = result.As<Failure>()) {
    keeper->Raise(failure->status);
  }
}

}  // namespace troupe
