// For modules that run persistent actors, as sharding runs entities.
#ifndef TROUPE_PERSISTENCE_HOME_H_
#define TROUPE_PERSISTENCE_HOME_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "troupe/core/future.h"
#include "troupe/core/ref.h"
#include "troupe/persistence/store.h"

namespace troupe {

// A Host that also derives from this tells its persistent actors who they are.
// They call it in their own turns, so on several threads at once.
class PersistentHome {
 public:
  // The type under which `actor` is stored, and its entity id.
  virtual StreamId StreamOf(const AnyRef& actor) const = 0;

  // Awaited before each replay, and so resumed only behind the host's gate. It
  // gives a fence from Journal::Claim, which actors may share. If a claim
  // fails, the next call must try again.
  virtual Future<Fence> AcquireFence() = 0;

  // The store has refused `fence`. If it is still the one that AcquireFence
  // gives, the next call must claim anew, provided that it is still the owner.
  virtual void OnFenced(const Fence& fence) = 0;

  // The running actor has called Passivate.
  virtual void OnPassivating() {}

  // Another entity of the same type.
  virtual AnyRef Sibling(std::string_view id) const = 0;

 protected:
  ~PersistentHome() = default;
};

// An idempotency key for a producer that numbers its messages, from 1. A
// persistent actor stores the highest number of each producer with its events,
// for good, and answers one that is no higher with Done.
std::string SequencedKey(std::string_view producer, uint64_t number);

}  // namespace troupe

#endif  // TROUPE_PERSISTENCE_HOME_H_
