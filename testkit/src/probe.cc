#include "troupe/testkit/probe.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "troupe/core/internal/message_queue.h"

namespace troupe::testkit {
namespace {

struct Take {
  Duration within;
};
struct Taken {
  Message message;  // Empty if none came.
};
struct TimeIsUp {};
struct StartWatching {
  AnyRef actor;
};

class Inbox : public Actor {
 public:
  using Accepts = Messages<Take, TimeIsUp, StartWatching>;

  void On(const Take& take) {
    taker_ = Sender();
    mail_.empty() ? StartTimer("take", TimeIsUp{}, take.within) : HandOver();
  }
  void On(TimeIsUp) { HandOver(); }
  void On(const StartWatching& start) { Watch(start.actor); }
  void OnAny(Message message) {
    mail_.Push(std::move(message));
    if (taker_) HandOver();
  }

 private:
  void HandOver() {
    CancelTimer("take");
    std::exchange(taker_, AnyRef()).Tell(Taken{mail_.Pop()});
  }

  MessageQueue mail_;
  AnyRef taker_;
};

std::string Describe(const Message& message) {
  std::string text = message.TypeName();
  if (const auto* failure = message.As<Failure>()) {
    absl::StrAppend(&text, " '", failure->status.message(), "'");
  } else if (const auto* terminated = message.As<Terminated>()) {
    absl::StrAppend(&text, " of ", terminated->actor.Path());
  } else if (const auto* letter = message.As<DeadLetter>()) {
    absl::StrAppend(&text, " at ", letter->recipient, " '", letter->cause, "'");
  } else if (const auto* string = message.As<std::string>()) {
    absl::StrAppend(&text, " ", ::testing::PrintToString(*string));
  }
  if (const AnyRef sender = message.sender())
    absl::StrAppend(&text, " from ", sender.Path());
  return text;
}

}  // namespace

void FailTest(const std::string& text, Where where) {
  const int line = static_cast<int>(where.line());
  [&] { GTEST_FAIL_AT(where.file_name(), line) << text; }();
  throw ::testing::AssertionException({::testing::TestPartResult::kFatalFailure,
                                       where.file_name(), line, text.c_str()});
}

Probe::Probe(ActorSystem& system)
    : ref_(system.SpawnSystem(Props::Of<Inbox>(), kAnonymous)
               .value_or(AnyRef())) {}

bool Probe::SendMessage(const AnyRef& receiver, Message message) const {
  message.set_sender(ref_);
  return receiver.Deliver(std::move(message)).accepted;
}

Message Probe::Receive(Duration within, Where where) {
  // The second look lets what is due at the very deadline happen.
  for (const Duration wait : {within, Duration::zero()}) {
    absl::StatusOr<Taken> taken = ref_.Ask<Taken>(Take{wait}, kForever).Wait();
    if (!taken.ok()) FailTest("The probe has stopped", where);
    if (!taken->message) continue;
    sender_ = taken->message.sender();
    return std::move(taken->message);
  }
  return Message();
}

void Probe::CheckType(const Message& message, const MessageType& type,
                      Where where) {
  if (&message.type() == &type) return;
  FailTest("Expected " + type.name() + ", but got " + Describe(message), where);
}

Message Probe::Next(const MessageType* type, Duration within, Where where) {
  Message message = Receive(within, where);
  if (!message) {
    FailTest(
        absl::StrCat("Expected ", type != nullptr ? type->name() : "a message",
                     ", but nothing came within ", FormatDuration(within)),
        where);
  }
  if (type != nullptr) CheckType(message, *type, where);
  return message;
}

void Probe::ExpectNothing(Duration during, Where where) {
  if (const Message message = Receive(during, where))
    FailTest("Expected nothing, but got " + Describe(message), where);
}

void Probe::ExpectTerminated(const AnyRef& actor, Duration within,
                             Where where) {
  ref_.Tell(StartWatching{actor});
  const Message message = Receive(within, where);
  const auto* terminated = message ? message.As<Terminated>() : nullptr;
  if (terminated != nullptr && terminated->actor == actor) return;
  FailTest(
      absl::StrCat("Expected ", actor.Path(), " to stop, but ",
                   message ? "got " + Describe(message)
                           : "it has not within " + FormatDuration(within)),
      where);
}

}  // namespace troupe::testkit
