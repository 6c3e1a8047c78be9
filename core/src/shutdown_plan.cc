#include "core/src/shutdown_plan.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/src/cell.h"
#include "core/src/runtime.h"

namespace troupe {

absl::Status CoordinatedShutdown::AddStop(std::string_view phase,
                                          const AnyRef& actor) {
  return AddAsyncTask(phase, "stop " + actor.Path(),
                      [actor] { return actor.StopGracefully(kForever); });
}

namespace internal {
namespace {

using std::chrono::seconds;

struct BuiltinPhase {
  const char* name;
  Duration timeout = seconds(5);
};

constexpr BuiltinPhase kBuiltinPhases[] = {
    {phase::kBeforeServiceUnbind},   {phase::kServiceUnbind},
    {phase::kServiceRequestsDone},   {phase::kServiceStop},
    {phase::kBeforeClusterShutdown}, {phase::kShardingShutdown, seconds(10)},
    {phase::kClusterLeave},          {phase::kClusterExiting, seconds(10)},
    {phase::kClusterExitingDone},    {phase::kClusterShutdown},
    {phase::kBeforeTerminate},       {phase::kTerminate, seconds(10)},
};

// Enough of a task's name to know it by in a path.
constexpr size_t kNameBytesInPath = 100;

void Settle(Promise<Done>& promise, const absl::Status& status) {
  status.ok() ? promise.Set(Done{}) : promise.Set(status);
}

struct Start {
  std::function<Future<Done>()> run;
};

class Performer : public Actor {
 public:
  using Accepts = Messages<Start>;

  Future<Done> On(const Start& start) {
    Stop();
    return start.run();
  }
};

}  // namespace

class ShutdownPlan::Conductor : public Actor {
 public:
  Conductor(ShutdownPlan* plan, Instant deadline)
      : plan_(*plan), deadline_(deadline) {}

 private:
  void PreStart() override { RunTask(Conduct()); }

  // Also if it is stopped early, so that nobody waits for ever.
  void PostStop() override {
    if (!finished_) Note(absl::AbortedError("the run was stopped"));
    plan_.End(absl::Status(code_, absl::StrJoin(problems_, "; ")));
  }

  Task<> Conduct() {
    for (const std::string& name : plan_.PhasesInOrder()) {
      const Phase phase = plan_.Begin(name);
      const size_t problems_before = problems_.size();
      co_await Perform(name, phase);
      if (problems_.size() > problems_before && !phase.recover) {
        plan_.aborted_ = true;
        Note(absl::AbortedError("the phases after " + name + " were skipped"));
        break;
      }
    }
    finished_ = true;
    Stop();
  }

  Task<> Perform(const std::string& name, const Phase& phase) {
    const Duration timeout =
        std::min(phase.timeout, deadline_ - System().Now());
    std::vector<Future<Done>> results;
    for (const Job& job : phase.jobs) {
      if (timeout > Duration::zero()) results.push_back(Launch(job, timeout));
    }
    for (size_t i = 0; i < phase.jobs.size(); ++i) {
      absl::Status status = absl::DeadlineExceededError("no time was left");
      if (i < results.size()) status = (co_await results[i]).status();
      if (status.ok()) continue;
      const bool overran = absl::IsDeadlineExceeded(status) &&
                           OutcomeOf(status) == Outcome::kUnknown;
      Note({status.code(),
            absl::StrCat("task '", phase.jobs[i].name, "' of ", name, ": ",
                         overran ? "not done after " + FormatDuration(timeout)
                                 : std::string(status.message()))});
    }
  }

  // It is no child of this actor, which does not wait for one that overruns.
  Future<Done> Launch(const Job& job, Duration timeout) {
    const std::string name =
        absl::StrCat("shutdown-", ++launched_, "-",
                     PercentEncode(job.name.substr(0, kNameBytesInPath)));
    return System()
        .SpawnSystem(Props::Of<Performer>().With({.dispatcher = kPinned}), name)
        .value_or(AnyRef())
        .Ask<Done>(Start{job.start}, timeout);
  }

  void Note(const absl::Status& problem) {
    if (problems_.empty()) code_ = problem.code();
    problems_.emplace_back(problem.message());
    Log(LogLevel::kWarning, problems_.back());
  }

  ShutdownPlan& plan_;
  const Instant deadline_;
  int launched_ = 0;
  bool finished_ = false;
  absl::StatusCode code_ = absl::StatusCode::kOk;
  std::vector<std::string> problems_;
};

ShutdownPlan::ShutdownPlan(Runtime& runtime) : runtime_(runtime) {
  std::set<std::string> previous;
  for (const auto& [name, timeout] : kBuiltinPhases) {
    phases_[name] = {.timeout = timeout,
                     .after = std::exchange(previous, {name})};
  }
}

std::optional<std::vector<std::string>> ShutdownPlan::Order(
    const Phases& phases) {
  std::vector<std::string> order;
  std::set<std::string> placed;
  while (order.size() < phases.size()) {
    const auto ready = std::ranges::find_if(phases, [&](const auto& entry) {
      return !placed.contains(entry.first) &&
             std::ranges::includes(placed, entry.second.after);
    });
    if (ready == phases.end()) return std::nullopt;
    order.push_back(ready->first);
    placed.insert(ready->first);
  }
  return order;
}

absl::Status ShutdownPlan::Unknown(const Phases& phases,
                                   std::string_view name) {
  return absl::NotFoundError(
      absl::StrCat("there is no phase '", std::string(name),
                   "'; there are: ", absl::StrJoin(*Order(phases), ", ")));
}

absl::Status ShutdownPlan::DefinePhase(std::string_view name,
                                       PhaseOptions options) {
  Lock lock(mutex_);
  if (started_) return absl::FailedPreconditionError("shutdown has begun");
  for (const auto* others : {&options.after, &options.before}) {
    for (const std::string& other : *others) {
      if (!phases_.contains(other)) return Unknown(phases_, other);
    }
  }
  if (name != phase::kTerminate) options.before.push_back(phase::kTerminate);
  Phases changed = phases_;
  Phase& phase = changed[std::string(name)];
  phase.timeout = options.timeout;
  phase.recover = options.recover;
  phase.after.insert(options.after.begin(), options.after.end());
  for (const std::string& later : options.before)
    changed[later].after.emplace(name);
  if (!Order(changed)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "phase '", std::string(name), "' would be part of a cycle"));
  }
  phases_.swap(changed);
  return absl::OkStatus();
}

absl::Status ShutdownPlan::AddTask(std::string_view phase,
                                   std::string_view name,
                                   std::function<absl::Status()> task) {
  return AddAsyncTask(phase, name, [task = std::move(task)] {
    Promise<Done> done;
    Settle(done, task());
    return done.GetFuture();
  });
}

absl::Status ShutdownPlan::AddAsyncTask(std::string_view phase,
                                        std::string_view name,
                                        std::function<Future<Done>()> task) {
  Lock lock(mutex_);
  const auto found = phases_.find(phase);
  if (found == phases_.end()) return Unknown(phases_, phase);
  if (found->second.begun)
    return absl::FailedPreconditionError(found->first + " has begun");
  found->second.jobs.push_back({std::string(name), std::move(task)});
  return absl::OkStatus();
}

Future<Done> ShutdownPlan::Run(Duration limit) {
  bool first = false;
  {
    Lock lock(mutex_);
    first = !std::exchange(started_, true);
  }
  if (first) {
    const Instant deadline = Deadline(runtime_.timers().Now(), limit);
    const absl::StatusOr<AnyRef> conductor = runtime_.system().SpawnSystem(
        Props::Of<Conductor>(this, deadline).With({.dispatcher = kPinned}),
        "shutdown");
    if (!conductor.ok()) End(conductor.status());
  }
  return WhenDone();
}

Future<Done> ShutdownPlan::WhenDone() {
  Promise<Done> promise;
  Future<Done> done = promise.GetFuture();
  Lock lock(mutex_);
  result_ ? Settle(promise, *result_) : waiting_.push_back(std::move(promise));
  return done;
}

std::vector<std::string> ShutdownPlan::PhasesInOrder() {
  Lock lock(mutex_);
  return *Order(phases_);
}

ShutdownPlan::Phase ShutdownPlan::Begin(const std::string& name) {
  Lock lock(mutex_);
  Phase& phase = phases_[name];
  phase.begun = true;
  return {.timeout = phase.timeout,
          .recover = phase.recover,
          .jobs = std::exchange(phase.jobs, {})};
}

void ShutdownPlan::End(const absl::Status& result) {
  // Tasks that were skipped may hold references, and so the system.
  for (const std::string& name : PhasesInOrder()) Begin(name);
  if (!aborted_) {
    runtime_.user_guardian().Stop();
    runtime_.remote_guardian().Stop();
  }
  std::vector<Promise<Done>> waiting;
  {
    Lock lock(mutex_);
    result_ = result;
    waiting.swap(waiting_);
  }
  for (Promise<Done>& promise : waiting) Settle(promise, result);
}

}  // namespace internal
}  // namespace troupe
