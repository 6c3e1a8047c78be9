#include "troupe/sharding/entity.h"

#include <memory>

#include "sharding/src/directory.h"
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
  if (home == nullptr) return AnyRef();
  const auto directory = home->shard().context().directory.lock();
  return directory ? directory->Get(id) : AnyRef();
}

void Entity::Passivate() {
  // Unlike Stop(), a pill waits for the mail ahead and for suspended handlers.
  Self().Deliver(Message::Of(PoisonPill{}));
}

}  // namespace troupe
