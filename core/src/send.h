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

bool SendAnewUnusual(Recipient* target, Envelope* envelope, Recipient* sender,
                     bool may_block);

// Sends from `sender`, whose reference it takes over, in this thread's trace.
[[gnu::always_inline]] inline bool SendAnew(Recipient* target,
                                            Envelope* envelope,
                                            Recipient* sender, bool may_block) {
  if (envelope->sender != nullptr || this_thread.ambient != nullptr)
      [[unlikely]]
    return SendAnewUnusual(target, envelope, sender, may_block);
  envelope->sender = sender;
  return SendAsIs(target, envelope, may_block);
}

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_SEND_H_
