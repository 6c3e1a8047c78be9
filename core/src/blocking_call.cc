#include "core/src/blocking_call.h"

#include <utility>

#include "core/src/carrier.h"
#include "core/src/cell.h"
#include "core/src/cell_extras.h"
#include "core/src/runtime.h"

namespace troupe::internal {

BlockingCall::BlockingCall(Cell& cell, absl::AnyInvocable<Message()> work,
                           RefPtr<Recipient> settler)
    : actor_(cell.self()),
      work_(InAmbientTrace(std::move(work))),
      settler_(std::move(settler)) {}

BlockingCall::~BlockingCall() {
  if (!settler_) return;
  settler_->Deliver(Message::Of(
      Failure{absl::CancelledError("the actor's constructor threw")}));
}

void BlockingCall::Start(std::unique_ptr<BlockingCall> call, bool here) {
  Cell& cell = Cell::Of(call->actor_);
  ++cell.extras().blocking_calls;
  here ? call.release()->Run()
       : cell.runtime().blocking_pool().Queue(call.release());
}

void BlockingCall::Run() {
  Message result;
  try {
    result = work_();
  } catch (...) {
    result = Message::Of(
        Failure{absl::InternalError(Describe(std::current_exception()))});
  }
  work_ = nullptr;
  Cell::Of(actor_).Signal([](Cell& cell) { --cell.extras().blocking_calls; });
  std::exchange(settler_, {})->Deliver(std::move(result));
  delete this;
}

}  // namespace troupe::internal
