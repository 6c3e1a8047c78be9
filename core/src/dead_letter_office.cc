#include "core/src/dead_letter_office.h"

#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/strings/str_cat.h"
#include "core/src/runtime.h"
#include "troupe/core/outcome.h"

namespace troupe {
namespace {

constexpr int kMostLoggedInPeriod = 10;
constexpr std::chrono::minutes kLogPeriod(1);

struct Reason {
  std::string_view name;
  absl::StatusCode code;
};

constexpr Reason kReasons[kDeadLetterReasons] = {
    {"no_recipient", absl::StatusCode::kNotFound},
    {"stopped", absl::StatusCode::kUnavailable},
    {"overflow", absl::StatusCode::kResourceExhausted},
    {"unreachable", absl::StatusCode::kUnavailable},
    {"invalid", absl::StatusCode::kInvalidArgument},
    {"unhandled", absl::StatusCode::kInvalidArgument},
};

using Reports = std::vector<absl::AnyInvocable<void()>>;
constinit thread_local int deferring = 0;
constinit thread_local Reports* deferred = nullptr;

}  // namespace

std::string_view NameOf(DeadLetterReason reason) {
  return kReasons[static_cast<int>(reason)].name;
}

DeferDeadLetters::DeferDeadLetters() { ++deferring; }

DeferDeadLetters::~DeferDeadLetters() {
  if (--deferring > 0 || deferred == nullptr) return;
  const std::unique_ptr<Reports> reports(std::exchange(deferred, nullptr));
  for (auto& report : *reports) report();
}

namespace internal {

void DeadLetterOffice::Report(Message message, std::string recipient,
                              DeadLetterReason reason, std::string cause) {
  if (deferring > 0) {
    if (deferred == nullptr) deferred = new Reports;
    deferred->push_back([runtime = RuntimePin(runtime_),
                         message = std::move(message),
                         recipient = std::move(recipient), reason,
                         cause = std::move(cause)]() mutable {
      runtime->dead_letters().Report(std::move(message), std::move(recipient),
                                     reason, std::move(cause));
    });
    return;
  }
  // An undelivered report of a dead letter could otherwise go round for ever.
  if (message.Is<DeadLetter>() || message.Is<UnhandledMessage>()) return;
  counts_[static_cast<int>(reason)].fetch_add(1, std::memory_order_relaxed);

  const DeadLetter letter{std::make_shared<const Message>(std::move(message)),
                          std::move(recipient), reason, std::move(cause)};
  const Message& lost = *letter.message;
  if (!lost.is_ask() && !lost.type().quiet_dead_letter) Log(letter);
  {
    CallbackScope as_nobody;
    if (reason == DeadLetterReason::kUnhandled) {
      runtime_.events().Publish(UnhandledMessage{letter});
    } else {
      runtime_.events().Publish(letter);
    }
  }
  if (lost.is_ask()) {
    const std::string text = absl::StrCat(letter.recipient, ": ", letter.cause);
    lost.sender().Deliver(Message::Of(
        Failure{NotDelivered(kReasons[static_cast<int>(reason)].code, text)}));
  }
}

void DeadLetterOffice::StopLogging() {
  const std::lock_guard lock(sink_mutex_);
  logging_ = false;
}

void DeadLetterOffice::Log(const DeadLetter& letter) {
  const Instant now = runtime_.timers().Now();
  bool last = false;
  {
    Lock lock(log_lock_);
    if (now >= log_period_end_) {
      log_period_end_ = now + kLogPeriod;
      logged_ = 0;
    }
    if (logged_ == kMostLoggedInPeriod) return;
    last = ++logged_ == kMostLoggedInPeriod;
  }
  const AnyRef sender = letter.message->sender();
  const std::lock_guard lock(sink_mutex_);
  if (!logging_) return;
  // A reply that comes after its asker has gone is an everyday event.
  runtime_.log().Write(
      letter.message->is_reply() ? LogLevel::kInfo : LogLevel::kWarning,
      letter.recipient,
      absl::StrCat("dead letter ", letter.message->TypeName(),
                   sender ? " from " + sender.Path() : "", ": ", letter.cause,
                   last ? "; others this minute are only counted" : ""));
}

}  // namespace internal
}  // namespace troupe
