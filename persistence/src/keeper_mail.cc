// What a persistent actor does with its mail and its replies.
#include <utility>

#include "persistence/src/keeper.h"
#include "persistence/src/keys.h"
#include "troupe/core/context.h"
#include "troupe/core/host.h"

namespace troupe::persistence {
namespace {

// Takes one reply, and passes it on once it and all before it are stored.
class ReplyGate final : public Recipient {
 public:
  ReplyGate(AnyRef to, std::shared_ptr<StreamWriter> writer,
            std::shared_ptr<KeyedCommand> command)
      : to_(std::move(to)),
        writer_(std::move(writer)),
        command_(std::move(command)) {}

  Receipt Deliver(Message reply) override {
    if (command_ && command_->Answer(reply)) {
      StreamChange change;
      command_->AddEntries(change);
      writer_->Add(std::move(change));
    }
    ReplyWhenStored(*writer_, to_, std::move(reply));
    return Receipt::Accepted();
  }
  std::string Path() const override { return to_.Path(); }
  ActorSystem* System() const override { return to_.recipient()->System(); }

 private:
  const AnyRef to_;
  const std::shared_ptr<StreamWriter> writer_;
  const std::shared_ptr<KeyedCommand> command_;
};

bool HasKey(const Message& message) {
  const MessageContext* context = message.context();
  return context != nullptr && !context->idempotency_key.empty();
}

}  // namespace

void Keeper::Intercept(Message& message, bool for_handler) {
  if (phase_ == Phase::kStale || (phase_ == Phase::kFailed && for_handler)) {
    return HoldAlone(message, Recover());
  }
  if (phase_ == Phase::kRefusing || phase_ == Phase::kFailed) {
    if (for_handler) Refuse(std::move(message), recovery_error_);
    return;
  }
  const StreamWriter::State writes = writer_->state();
  if (!writes.failure.ok()) return Hold(message, FailActor(writes.failure));
  // Stops and hand-offs are the runtime's messages, and so wait for the writes.
  if (writes.full || (writes.busy && !for_handler)) {
    return Hold(message, AwaitWrites());
  }
  if (!HasSuspendedHandlers()) appends_ = 0;
  if (for_handler && HasKey(message)) InterceptKeyed(message);
}

void Keeper::InterceptKeyed(Message& message) {
  if (!keys_) {
    keys_ = std::make_unique<Keys>(*engine_, *writer_, options_.keep_keys_for);
  }
  const bool rewound = phase_ == Phase::kRewound;
  switch (keys_->Judge(message, rewound)) {
    case Keys::Verdict::kHandle:
      return set_exclusive(rewound);
    case Keys::Verdict::kTaken:
      if (rewound) phase_ = Phase::kStale;
      return;
    case Keys::Verdict::kLookUp:
      return Hold(message, keys_->LookUp(message.context()->idempotency_key));
    case Keys::Verdict::kRewind:
      return HoldAlone(message, Rewind());
  }
}

void Keeper::Hold(Message& message, Task<> task) {
  PutBack(std::move(message));
  actor_.RunTask(Exclusively(std::move(task)));
}

void Keeper::HoldAlone(Message& message, Task<> task) {
  if (!HasSuspendedHandlers()) return Hold(message, std::move(task));
  set_exclusive(true);
  PutBack(std::move(message));
}

Task<> Keeper::Exclusively(Task<> task) {
  set_exclusive(true);
  co_await task;
  set_exclusive(false);
}

// The next message finds out how they ended.
Task<> Keeper::AwaitWrites() { (co_await writer_->Stored()).IgnoreError(); }

Task<> Keeper::FailActor(absl::Status write_error) {
  Raise(write_error);
  co_return;
}

AnyRef Keeper::Divert(const AnyRef& sender) {
  if (!writer_) return AnyRef();
  auto command = keys_ ? keys_->Running(CurrentIdempotencyKey()) : nullptr;
  const StreamWriter::State writes = writer_->state();
  if (!command && !writes.busy && writes.failure.ok()) return AnyRef();
  return AnyRef(MakeRef<ReplyGate>(sender, writer_, std::move(command)));
}

void Keeper::OnHandled() {
  if (!keys_) return;
  PutBack(keys_->OnHandled(CurrentIdempotencyKey()));
  if (phase_ == Phase::kRewound) phase_ = Phase::kStale;
}

}  // namespace troupe::persistence
