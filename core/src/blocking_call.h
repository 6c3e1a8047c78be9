#ifndef TROUPE_CORE_SRC_BLOCKING_CALL_H_
#define TROUPE_CORE_SRC_BLOCKING_CALL_H_

#include <memory>

#include "absl/functional/any_invocable.h"
#include "troupe/core/poller.h"
#include "troupe/core/ref.h"

namespace troupe::internal {

class Cell;

// The work of one RunBlocking. If it is never started, its future is cancelled.
class BlockingCall final : public Runnable, public Pooled {
 public:
  BlockingCall(Cell& cell, absl::AnyInvocable<Message()> work,
               RefPtr<Recipient> settler);
  ~BlockingCall();

  // For the actor's own turn. Runs it `here`, or on the pool for such calls.
  static void Start(std::unique_ptr<BlockingCall> call, bool here);

 private:
  void Run() override;

  const AnyRef actor_;
  absl::AnyInvocable<Message()> work_;
  RefPtr<Recipient> settler_;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_BLOCKING_CALL_H_
