// What the stages of one actor do whatever their element type.
#include <algorithm>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "troupe/core/internal/exception.h"
#include "troupe/core/internal/random.h"
#include "troupe/core/internal/restart_history.h"
#include "troupe/streams/internal/element_stages.h"
#include "troupe/streams/internal/pacing_stages.h"
#include "troupe/streams/internal/recovery_stages.h"

namespace troupe::streams {

StreamError::StreamError(absl::Status status)
    : StatusError(status.ok()
                      ? absl::InternalError("a stage threw an OK status")
                      : std::move(status)) {}

namespace internal {
namespace {

void Warn(const Context& context, const std::string& text) {
  context.system().log().Write(LogLevel::kWarning, context.runner().Path(),
                               text);
}

}  // namespace

void Require(bool condition, const char* complaint) {
  if (!condition) throw StreamError(absl::InvalidArgumentError(complaint));
}

void RefuseSecondRun(const char* what) {
  throw StreamError(absl::FailedPreconditionError(
      absl::StrCat(what, " can be run only once")));
}

absl::Status NoElements() {
  return absl::NotFoundError("the stream ended with no element");
}

absl::Status OverflowError(size_t capacity) {
  return absl::ResourceExhaustedError(
      absl::StrCat("a buffer of ", capacity, " elements has overflowed"));
}

void Signal::WakeAt(const ActorSystem& system, Instant time) {
  if (time == Instant::max()) return;
  const Instant now = system.Now();
  // A timer that is due is left to ring: another stage may be counting on it.
  if (timer_due_ > now) {
    if (timer_due_ <= time) return;
    timer_.Cancel();
  }
  timer_due_ = time;
  timer_ = system.After(time - now, [waker = Waker(this)] { waker.Wake(); });
}

absl::Status CaughtError() {
  try {
    throw;
  } catch (const StatusError& error) {
    return StreamError(error.status()).status();  // Never OK.
  } catch (...) {
    return absl::InternalError(
        troupe::internal::Describe(std::current_exception()));
  }
}

absl::Status Supervise(const Context& context, AnyStage& stage) {
  if (!context.decider() || !stage.CanResume()) return CaughtError();
  try {
    try {
      throw;
    } catch (const std::exception& cause) {
      const Directive directive = context.decider()(cause);
      if (directive == Directive::kRestart) {
        stage.Restart();
      } else if (directive != Directive::kResume) {
        throw;
      }
    }
  } catch (...) {
    return CaughtError();
  }
  context.PullAgain();
  return absl::OkStatus();
}

void ReportCancellation(const Context& context, const EndCallback& callback) {
  try {
    callback(absl::CancelledError("the stream was cancelled"));
  } catch (...) {
    Warn(context, absl::StrCat("OnEnd threw: ", CaughtError().message()));
  }
}

TokenBucket::TokenBucket(Rate rate, Instant now)
    : rate_(rate),
      burst_(rate.burst > 0 ? rate.burst : rate.elements),
      tokens_(burst_),
      counted_(now) {
  Require(rate.elements > 0 && rate.per > Duration::zero(),
          "a rate must be positive");
}

size_t TokenBucket::Available(Instant now) {
  const absl::uint128 elapsed = (now - std::exchange(counted_, now)).count();
  const absl::uint128 progress = progress_.count() + elapsed * rate_.elements;
  const absl::uint128 tokens = tokens_ + progress / rate_.per.count();
  const bool full = tokens >= burst_;
  tokens_ = full ? burst_ : static_cast<size_t>(tokens);
  progress_ =
      Duration(full ? 0 : static_cast<int64_t>(progress % rate_.per.count()));
  return tokens_;
}

Instant TokenBucket::NextToken() const {
  const auto missing = static_cast<size_t>((rate_.per - progress_).count());
  return Deadline(counted_, Duration((missing - 1) / rate_.elements + 1));
}

absl::Status TokenBucket::Exceeded() const {
  return absl::ResourceExhaustedError(
      absl::StrCat("the stream is faster than ", rate_.elements,
                   " elements in ", FormatDuration(rate_.per)));
}

Watchdog::Watchdog(const Context& context, Kind kind, Duration limit)
    : context_(context), kind_(kind), limit_(limit) {
  if (kind == Kind::kInitial || kind == Kind::kCompletion)
    deadline_ = Deadline(context.Now(), limit);
}

absl::Status Watchdog::Check(bool had_demand, bool moved) {
  const Instant now = context_.Now();
  const auto count_while = [&](bool waiting) {
    if (!waiting) deadline_.reset();
    if (waiting && !deadline_) deadline_ = Deadline(now, limit_);
  };
  const char* complaint = "no element came within ";
  switch (kind_) {
    case Kind::kInitial:
      if (moved) deadline_.reset();
      complaint = "no first element came within ";
      break;
    case Kind::kIdle:
      count_while(had_demand && !moved);
      break;
    case Kind::kBackpressure:
      count_while(!had_demand);
      complaint = "there was no demand for ";
      break;
    case Kind::kCompletion:
      complaint = "the stream did not complete within ";
      break;
  }
  if (!deadline_) return absl::OkStatus();
  if (now >= *deadline_)
    return absl::DeadlineExceededError(complaint + FormatDuration(limit_));
  context_.WakeAt(*deadline_);
  return absl::OkStatus();
}

RestartSchedule::RestartSchedule(const Context& context, RestartOptions options)
    : context_(context),
      options_(options),
      history_(std::make_unique<troupe::internal::RestartHistory>()) {}

RestartSchedule::~RestartSchedule() = default;

bool RestartSchedule::Plan(const absl::Status& ending) {
  if (ending.ok() && !options_.on_completion) return false;
  const Instant now = context_.Now();
  const std::optional<Duration> delay =
      history_->Permit({.max_restarts = options_.max_restarts,
                        .within = options_.within,
                        .backoff = options_.backoff},
                       now, RandomFraction());
  if (!delay) return false;
  start_ = Deadline(now, *delay);
  if (!ending.ok()) {
    Warn(context_,
         absl::StrCat("the stream restarts in ", FormatDuration(*delay), ": ",
                      ending.ToString()));
  }
  return true;
}

bool RestartSchedule::Due() const {
  if (context_.Now() >= start_) return true;
  context_.WakeAt(start_);
  return false;
}

}  // namespace internal
}  // namespace troupe::streams
