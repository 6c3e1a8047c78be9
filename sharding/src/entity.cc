#include "troupe/sharding/entity.h"

#include "sharding/src/residents.h"
#include "troupe/core/host.h"

namespace troupe {

std::string Entity::id() const {
  return sharding::Residents::Current() != nullptr
             ? sharding::EntityIdOf(Self())
             : NameOf(Self());
}

AnyRef Entity::Sibling(std::string_view id) const {
  const sharding::Residents* home = sharding::Residents::Current();
  return home != nullptr ? home->Sibling(id) : AnyRef();
}

void Entity::Passivate() {
  if (auto* home = sharding::Residents::Current()) home->OnPassivating();
  // Unlike Stop(), a pill waits for the mail ahead and for suspended handlers.
  Self().Deliver(Message::Of(PoisonPill{}));
}

}  // namespace troupe
