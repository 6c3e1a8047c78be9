// Start, failure, supervision, restart and stop.
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/src/cell.h"
#include "core/src/cell_extras.h"
#include "core/src/runtime.h"
#include "troupe/core/internal/random.h"

namespace troupe::internal {
namespace {

// So that a handler that never ends cannot hold up a stop for ever.
constexpr Duration kLongestStopDelay = std::chrono::seconds(8);

// Stop(), in an actor with restart_on_stop.
class StoppedItself : public std::runtime_error {
 public:
  StoppedItself() : std::runtime_error("it stopped itself") {}
};

template <class Error>
bool IsA(const std::exception& exception) {
  return dynamic_cast<const Error*>(&exception) != nullptr;
}

Directive Decide(const Supervision& supervision, const std::exception& cause) {
  if (IsA<StoppedItself>(cause)) return Directive::kRestart;
  if (supervision.decide) return supervision.decide(cause);
  const bool hopeless = (IsA<StartError>(cause) && !supervision.backoff) ||
                        IsA<KilledError>(cause) || IsA<DeathPactError>(cause);
  return hopeless ? Directive::kStop : Directive::kRestart;
}

}  // namespace

// Hooks and handlers only ask for a phase. Its work is done here, between them.
void Cell::Advance() {
  while (true) {
    const Phase before = phase_;
    const CellExtras* more = extras_if_any();
    const bool blocking = more != nullptr && more->blocking_calls > 0;
    switch (phase_) {
      case Phase::kStarting:
        if (Admitted()) Construct();
        break;
      case Phase::kToRestart:
        if (blocking) break;
        Enter(Phase::kRestarting);
        EndInstance(/*restarting=*/true);
        break;
      case Phase::kRestarting:
        if (!more->backing_off && !HasDoomedChildren()) Enter(Phase::kStarting);
        break;
      case Phase::kDraining:
        if (activations_ == nullptr) Enter(Phase::kToStop);
        break;
      case Phase::kToStop:
        if (!ForbidChildren() && !blocking) {
          Enter(Phase::kStopped);
          return EndInstance(/*restarting=*/false);
        }
        StopChildren();
        Enter(Phase::kStopping);
        break;
      case Phase::kStopping:
        if (blocking || HasDoomedChildren()) break;
        Enter(Phase::kStopped);
        return EndInstance(/*restarting=*/false);
      case Phase::kRunning:
      case Phase::kFailed:
      case Phase::kStopped:
        break;
    }
    if (phase_ == before) return;
  }
}

void Cell::Construct() {
  phase_ = Phase::kRunning;
  this_thread.tally.Add(tallied_ ? Tally::kRestarts : Tally::kStarted);
  tallied_ = true;
  CellExtras* more = extras_if_any();
  const Cause cause =
      more != nullptr ? std::exchange(more->cause, nullptr) : nullptr;
  const std::vector<AnyRef> survivors =
      cause ? Children() : std::vector<AnyRef>();
  try {
    constructing = this;
    actor_ = factory_->Make();
    if (extras_if_any() != nullptr) StartEarlyWork();
    if (!cause) return actor_->PreStart();
    WithException(*cause, [this](const std::exception& exception) {
      actor_->PostRestart(exception);
    });
  } catch (...) {
    constructing = nullptr;
    extras().early_tasks.clear();
    extras().early_calls.clear();
    const std::exception_ptr error = std::current_exception();
    // An instance that did not start is neither resumed nor given PostStop.
    started_ = false;
    return Fail(Share(std::make_exception_ptr(
        StartError("it could not start: " + Describe(error)))));
  }
  for (const AnyRef& child : survivors)
    Of(child).Apply(Directive::kRestart, cause, Duration::zero());
}

void Cell::StartEarlyWork() {
  StartEarlyCalls(/*here=*/false);
  for (Task<>& task : std::exchange(extras().early_tasks, {}))
    RunTask(std::move(task));
}

void Cell::StartEarlyCalls(bool here) {
  for (auto& call : std::exchange(extras().early_calls, {}))
    BlockingCall::Start(std::move(call), here);
}

void Cell::EndInstance(bool restarting) {
  CancelTasks(restarting ? "restarted" : "stopped");
  const bool started = started_ && actor_ != nullptr;
  started_ = true;
  try {
    if (!started) {
      StopChildren();
    } else if (restarting) {
      WithException(*extras().cause, [this](const std::exception& cause) {
        actor_->PreRestart(cause);
      });
    } else {
      actor_->PostStop();
    }
  } catch (...) {
    runtime().log().Write(
        LogLevel::kError, Path(),
        absl::StrCat(restarting ? "PreRestart" : "PostStop",
                     " threw: ", Describe(std::current_exception())));
    StopChildren();
  }
  CancelTasks("stopped");  // Those that the hook started.
  delete std::exchange(actor_, nullptr);
  has_behavior_ = reentrant_ = false;

  CellExtras* more = extras_if_any();
  if (more == nullptr) return;
  more->behaviors.clear();
  more->timers.clear();
  more->parked = {};
  more->child_supervision = nullptr;
  more->escalated.clear();
  SetReceiveTimeout(kForever);
  if (!restarting) UnwatchAll();
  UnstashAll();
}

void Cell::Finish() {
  this_thread.cell.store(nullptr);
  runtime().patrol().AwaitUnseen(this);
  if (tallied_) this_thread.tally.Add(Tally::kStopped);
  LeaveParent();
  if (const RefPtr<Host> host = std::move(host_)) {
    host->OnStopped(self(), [this] { return TakeMail(); });
  }
  dead_.store(true, std::memory_order_release);
  load_.store(kClosely, std::memory_order_release);
  for (Message& message : TakeMail())
    Refuse(std::move(message), DeadLetterReason::kStopped,
           "the actor has stopped");
  factory_ = {};
  if (CellExtras* more = extras_if_any()) {
    if (more->router) more->router->Close();
    more->parked = {};
    more->backoff.Cancel();
    more->backoff = {};
    more->cause = more->last_failure = nullptr;
    if (options().dispatcher == kPinned) runtime().ReturnPinned(dispatcher_);
  }
  const uint32_t own_references = stock_ + 1;
  BuryMail();
  NotifyWatchers();
  Release(own_references);
}

void Cell::StopItself() {
  if (options().restart_on_stop)
    return Fail(Share(std::make_exception_ptr(StoppedItself())));
  if (interceptor() == nullptr) return StopForGood();
  AcceptOwn(Message::Of(PoisonPill{}));
}

// A host stops its actors gracefully by other means, and this way at once.
void Cell::ObeyStop() {
  if (interceptor() == nullptr || host_ ||
      (phase_ != Phase::kRunning && phase_ != Phase::kDraining)) {
    return StopForGood();
  }
  extras().stop_put_off = true;
  AcceptOwn(Message::Of(PoisonPill{}));
  extras().backoff = System()->After(kLongestStopDelay, [cell = RefPtr(this)] {
    cell->Signal([](Cell& self) { self.StopForGood(); });
  });
}

void Cell::Fail(Cause cause) {
  runtime().log().Write(LogLevel::kError, Path(),
                        "failed: " + Describe(*cause));
  if (extras().stop_put_off) return StopForGood();
  // In any other phase its fate is already settled, or being decided.
  if (phase_ != Phase::kRunning) return;
  Enter(Phase::kFailed);
  this_thread.tally.Add(Tally::kFailures);
  extras().last_failure = cause;
  parent_->Signal([child = self(), cause = std::move(cause)](Cell& parent) {
    parent.Supervise(Of(child), cause);
  });
}

void Cell::Supervise(Cell& child, const Cause& cause) {
  if (Ending()) return;
  static const Supervision* const kDefault = new Supervision;
  const Supervision* mine = extras().child_supervision.get();
  const Supervision& supervision = child.options().supervision
                                       ? *child.options().supervision
                                   : mine != nullptr ? *mine
                                                     : *kDefault;

  Directive directive = Directive::kEscalate;
  try {
    directive = WithException(*cause, [&](const std::exception& exception) {
      return Decide(supervision, exception);
    });
  } catch (...) {
    runtime().log().Write(
        LogLevel::kError, Path(),
        "its supervision threw: " + Describe(std::current_exception()));
  }
  if (directive == Directive::kResume || directive == Directive::kDefer)
    return child.Apply(directive, cause, Duration::zero());
  if (directive == Directive::kEscalate && !IsGuardian() &&
      (phase_ == Phase::kRunning || phase_ == Phase::kFailed)) {
    extras().escalated.push_back(child.self());
    return Fail(cause);
  }

  std::optional<Duration> delay;
  if (directive == Directive::kRestart) {
    delay = child.extras().restarts.Permit(
        supervision, runtime().timers().Now(), RandomFraction());
    if (!delay)
      runtime().log().Write(LogLevel::kError, child.Path(),
                            "has restarted too often, and is stopped");
  }
  for (const AnyRef& affected :
       supervision.all_for_one ? Children() : std::vector{child.self()}) {
    Of(affected).Apply(delay ? Directive::kRestart : Directive::kStop, cause,
                       delay.value_or(Duration::zero()));
  }
}

void Cell::Apply(Directive directive, const Cause& cause, Duration delay) {
  switch (directive) {
    case Directive::kResume:
      return Signal([cause](Cell& self) { self.ResumeAfterFailure(cause); });
    case Directive::kRestart:
      return Signal([cause, delay](Cell& self) { self.Restart(cause, delay); });
    case Directive::kStop:
    case Directive::kEscalate:
      return Stop();
    case Directive::kDefer:
      return;
  }
}

void Cell::Restart(Cause cause, Duration delay) {
  if (phase_ != Phase::kRunning && phase_ != Phase::kFailed) return;
  CellExtras& more = extras();
  if (more.stop_put_off) return;
  Enter(Phase::kToRestart);
  more.cause = std::move(cause);
  more.backing_off = delay > Duration::zero();
  if (!more.backing_off) return;
  more.backoff = System()->After(delay, [cell = RefPtr(this)] {
    cell->Signal([](Cell& self) { self.extras().backing_off = false; });
  });
}

void Cell::ResumeAfterFailure(const Cause& cause) {
  if (phase_ != Phase::kFailed) return;
  if (!started_) return Restart(cause, Duration::zero());
  Enter(Phase::kRunning);
  for (const AnyRef& child : std::exchange(extras().escalated, {}))
    Of(child).Apply(Directive::kResume, cause, Duration::zero());
}

}  // namespace troupe::internal
