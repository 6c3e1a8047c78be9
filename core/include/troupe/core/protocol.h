// How the messages that a typed reference takes are declared.
#ifndef TROUPE_CORE_PROTOCOL_H_
#define TROUPE_CORE_PROTOCOL_H_

#include "troupe/core/message.h"

namespace troupe {

// An actor's `using Accepts = Messages<...>`: the types that it has an On for.
template <class... Ms>
struct Messages {};

// Types a reference with no actor class: Ref<Protocol<Call<Get, Count>, Add>>.
template <class... Entries>
struct Protocol {};

// An entry of a Protocol that has a reply.
template <class Request, class Reply>
struct Call {};

// Stops any actor after the mail that is ahead of it.
struct PoisonPill {
  using BuiltinReply = Done;
  static constexpr bool kQuietDeadLetter = true;
};

// Makes any actor fail with KilledError, which stops it by default.
struct Kill {
  using BuiltinReply = Done;
};

}  // namespace troupe

#endif  // TROUPE_CORE_PROTOCOL_H_
