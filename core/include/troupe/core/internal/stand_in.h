// How a router gets past the stand-in of a routee on another node.
#ifndef TROUPE_CORE_INTERNAL_STAND_IN_H_
#define TROUPE_CORE_INTERNAL_STAND_IN_H_

#include "troupe/core/ref.h"

namespace troupe::internal {

// A stand-in answers it with Located, once its actor runs.
struct Locate {
  static constexpr bool kQuietDeadLetter = true;

  AnyRef router;
};

struct Located {
  using BuiltinReply = Done;
  static constexpr bool kQuietDeadLetter = true;

  AnyRef stand_in;
  AnyRef actor;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_INTERNAL_STAND_IN_H_
