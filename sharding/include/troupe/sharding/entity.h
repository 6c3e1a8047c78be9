// Base classes for entities. Any Actor can be an entity: these add to it.
#ifndef TROUPE_SHARDING_ENTITY_H_
#define TROUPE_SHARDING_ENTITY_H_

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "troupe/core/actor.h"

namespace troupe {

// An actor that knows its id, can passivate, and can take in-memory state along
// when its shard moves. It also works as an ordinary actor.
class Entity : public Actor {
 public:
  // On a graceful move, the old instance saves after its last message. Unless
  // that gives nullopt, a new one starts at once and restores before its first.
  // Crashes, restarts and passivation carry nothing.
  virtual std::optional<std::string> SaveState() { return std::nullopt; }
  virtual void RestoreState(std::string_view /*saved*/) {}

 protected:
  // The entity id, or the name of an ordinary actor.
  std::string id() const;

  // Another entity of this type. Unlike Self(), Sibling(id()) follows this one
  // through moves and passivation. Empty in an ordinary actor. A singleton has
  // no sibling but itself.
  AnyRef Sibling(std::string_view id) const;

  // Stops after the mail that is queued now. Any that comes later goes to a new
  // instance, in order.
  void Passivate();
};

// An entity whose state is one protobuf message, carried on graceful moves:
//
//   class Counter : public troupe::CarriedEntity<Count> {
//     ...
//     void On(const Add& add) { state().set_value(state().value() + 1); }
template <class State>
class CarriedEntity : public Entity {
 public:
  std::optional<std::string> SaveState() final {
    return state_.SerializeAsString();
  }
  void RestoreState(std::string_view saved) final {
    if (!state_.ParseFromArray(saved.data(), static_cast<int>(saved.size()))) {
      throw std::runtime_error("the carried state cannot be parsed");
    }
  }

 protected:
  State& state() { return state_; }
  const State& state() const { return state_; }

 private:
  State state_;
};

}  // namespace troupe

#endif  // TROUPE_SHARDING_ENTITY_H_
