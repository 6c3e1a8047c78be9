#ifndef TROUPE_CORE_SELECTION_H_
#define TROUPE_CORE_SELECTION_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "troupe/core/future.h"
#include "troupe/core/ref.h"

namespace troupe {

struct ActorIdentity {
  int64_t id;
  AnyRef actor;  // Empty if there is none at a path with no wildcard.
};

// Every actor answers it, with no handler of its own.
struct Identify {
  using BuiltinReply = ActorIdentity;
  static constexpr bool kKeepsIdle = true;

  int64_t id = 0;
};

// Whichever actors are at a path when a message is sent: see Spawner::Select.
// With no match the message is a dead letter, and with several each gets a
// copy. It cannot be watched. Thread-safe.
class Selection {
 public:
  template <class M>
  bool Tell(M&& message) const {
    return ref_.Tell(std::forward<M>(message));
  }

  // Ends with the first reply.
  template <class Reply = Message, class M>
  Future<Reply> Ask(M&& message, Duration timeout = kDefaultAskTimeout) const {
    return ref_.Ask<Reply>(std::forward<M>(message), timeout);
  }

  // The first match to answer Identify. NotFound if there is none.
  Future<AnyRef> ResolveOne(Duration timeout = kDefaultAskTimeout) const;

  // The present matches, older siblings first.
  std::vector<AnyRef> Matches() const;

  // For where a reference is needed, as in Forward.
  const AnyRef& ref() const { return ref_; }

 private:
  friend class Spawner;

  explicit Selection(AnyRef ref) : ref_(std::move(ref)) {}

  AnyRef ref_;
};

}  // namespace troupe

#endif  // TROUPE_CORE_SELECTION_H_
