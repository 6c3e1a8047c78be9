// Sending one message to several actors, for routers and selections. `via` is
// the reference that it was sent to.
#ifndef TROUPE_CORE_SRC_FAN_OUT_H_
#define TROUPE_CORE_SRC_FAN_OUT_H_

#include <string_view>
#include <vector>

#include "troupe/core/dead_letter.h"
#include "troupe/core/ref.h"

namespace troupe::internal {

// Gives each of one or more targets a copy. An ask ends with the first reply.
Receipt SendToAll(const Recipient& via, std::vector<AnyRef> targets,
                  Message message);

// Asks the targets in their order, one more after each `interval`, and gives
// the message's sender the first reply. A target that is dead, fails or takes
// longer than `within` has not replied; if none does, the sender gets an error.
Receipt AskInTurn(const Recipient& via, std::vector<AnyRef> targets,
                  Message message, Duration within, Duration interval);

// Reports a dead letter at `via`.
Receipt RefuseAt(const Recipient& via, Message message, DeadLetterReason reason,
                 std::string_view cause);

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_FAN_OUT_H_
