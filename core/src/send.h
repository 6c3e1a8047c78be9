#ifndef TROUPE_CORE_SRC_SEND_H_
#define TROUPE_CORE_SRC_SEND_H_

#include "core/src/cell.h"

namespace troupe::internal {

// Does what a congested receiver's receipt asks of this thread.
void SlowSender(const Recipient* target, Receipt receipt, bool may_block);

Receipt DeliverToOther(Recipient* target, Envelope* envelope);

// Sends with the sender that the envelope has.
[[gnu::always_inline]] inline bool SendAsIs(Recipient* target,
                                            Envelope* envelope,
                                            bool may_block) {
  const Receipt receipt =
      target != nullptr && target->kind() == Recipient::Kind::kActor
          ? static_cast<Cell*>(target)->Accept(envelope)
          : DeliverToOther(target, envelope);
  if (receipt.delay_us > 0 || receipt.contended) [[unlikely]]
    SlowSender(target, receipt, may_block);
  return receipt.accepted;
}

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_SEND_H_
