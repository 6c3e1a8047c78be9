#include "core/src/send.h"

#include <chrono>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/src/fan_out.h"
#include "core/src/spin.h"

namespace troupe::internal {
namespace {

using std::chrono::microseconds;
using std::chrono::steady_clock;

// A sender's delays add up until they are worth a pause.
constexpr uint32_t kShortestPauseUs = 1000;

// Threads that flood one mailbox spend their time passing its cache line
// around. After this many collisions in so short a time, one stands back for a
// moment, and the other runs ten times as fast.
constexpr int kMostCollisions = 8;
constexpr microseconds kFloodWindow(4);
constexpr microseconds kStandBack(30);

void StandBackIfFlooding() {
  constinit thread_local int collisions = 0;
  constinit thread_local Instant counted_since;
  if (++collisions < kMostCollisions) return;
  collisions = 0;
  const Instant now = steady_clock::now();
  if (now - std::exchange(counted_since, now) > kFloodWindow) return;
  while ((counted_since = steady_clock::now()) < now + kStandBack && Spin()) {
  }
}

}  // namespace

void SlowSender(const Recipient* target, Receipt receipt, bool may_block) {
  if (receipt.contended && may_block) StandBackIfFlooding();
  ThreadState& thread = this_thread;
  thread.delay_us += receipt.delay_us;
  if (thread.delay_us < kShortestPauseUs) return;
  const microseconds pause(std::exchange(thread.delay_us, 0));
  if (Cell* sender = thread.running()) {
    if (sender != target) sender->Throttle(pause);
  } else if (may_block && thread.worker == nullptr &&
             thread.manual == nullptr && !thread.in_callback) {
    std::this_thread::sleep_for(pause);
  }
}

Receipt DeliverToOther(Recipient* target, Envelope* envelope) {
  return target != nullptr ? target->Deliver(Message(envelope))
                           : AnyRef().Deliver(Message(envelope));
}

[[gnu::noinline]] bool SendAnewUnusual(Recipient* target, Envelope* envelope,
                                       Recipient* sender, bool may_block) {
  Message message(envelope);
  message.set_sender(AnyRef(RefPtr<Recipient>::Adopt(sender)));
  const MessageContext* context = message.context();
  if (context != nullptr &&
      context->idempotency_key.size() > kMaxIdempotencyKeyBytes &&
      target != nullptr && target->System() != nullptr) {
    const std::string cause = absl::StrCat(
        "its idempotency key has ", context->idempotency_key.size(),
        " bytes, and the limit is ", kMaxIdempotencyKeyBytes);
    return RefuseAt(*target, std::move(message), DeadLetterReason::kInvalid,
                    cause)
        .accepted;
  }
  AddAmbientTrace(message);
  return SendAsIs(target, message.Release(), may_block);
}

bool Tell(Recipient* target, Envelope* envelope, bool may_block) {
  Cell* sender = this_thread.running();
  return SendAnew(target, envelope,
                  sender != nullptr ? sender->Lend() : nullptr, may_block);
}

}  // namespace troupe::internal
