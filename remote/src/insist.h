#ifndef TROUPE_REMOTE_SRC_INSIST_H_
#define TROUPE_REMOTE_SRC_INSIST_H_

#include <functional>

#include "absl/status/statusor.h"
#include "troupe/core/ref.h"

namespace troupe::remote_internal {

class Endpoint;

// Both are optional, run on any thread, and must not block.
struct InsistHooks {
  // Once it is false, the attempts end and `done` is not called.
  std::function<bool()> still_wanted;
  std::function<void(absl::StatusOr<Message>)> done;
};

// Asks until there is an answer, or until `target` has been out of reach for
// the watch timeout. The request must be harmless to repeat.
void Insist(Endpoint& endpoint, AnyRef target, Message request,
            InsistHooks hooks = {});

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_INSIST_H_
