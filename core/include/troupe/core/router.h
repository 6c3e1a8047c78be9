// Messages for routers. ActorOptions::router makes one.
#ifndef TROUPE_CORE_ROUTER_H_
#define TROUPE_CORE_ROUTER_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "troupe/core/message.h"
#include "troupe/core/ref.h"

namespace troupe {
namespace internal {

// What Broadcast and Keyed travel as. An actor that is no router unwraps it.
struct Routed {
  using BuiltinReply = Message;

  Message message;
  std::optional<std::string> key;  // With none, it is for all.
};

}  // namespace internal

// Gives every routee a copy of `message`, whatever the strategy.
template <class M>
struct Broadcast {
  using Wrapped = M;
  internal::Routed Box() && { return {Message::Of(std::move(message))}; }

  M message;
};
template <class M>
Broadcast(M) -> Broadcast<M>;

// Names the key by which a consistent-hash router routes `message`.
template <class M>
struct Keyed {
  using Wrapped = M;
  internal::Routed Box() && {
    return {Message::Of(std::move(message)), std::move(key)};
  }

  std::string key;
  M message;
};
template <class M>
Keyed(std::string, M) -> Keyed<M>;

// The rest are for the router itself. Routed messages may overtake them, so ask
// in order to know that a change has been made.

struct Routees {
  std::vector<AnyRef> routees;
};

struct GetRoutees {
  using BuiltinReply = Routees;
};

// It is dropped when it stops. For a path, pass Selection::ref().
struct AddRoutee {
  using BuiltinReply = Done;

  AnyRef routee;
};

// A pool's own routee finishes its mail and stops. Any other goes on.
struct RemoveRoutee {
  using BuiltinReply = Done;

  AnyRef routee;
};

// Adds routees to a pool, or removes the newest.
struct AdjustPoolSize {
  using BuiltinReply = Done;

  int change;
  std::string node;  // Where new ones go, in place of the pool's own choice.
};

}  // namespace troupe

#endif  // TROUPE_CORE_ROUTER_H_
