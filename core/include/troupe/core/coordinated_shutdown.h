#ifndef TROUPE_CORE_COORDINATED_SHUTDOWN_H_
#define TROUPE_CORE_COORDINATED_SHUTDOWN_H_

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "troupe/core/future.h"
#include "troupe/core/ref.h"
#include "troupe/core/time.h"

namespace troupe {

// The built-in phases, in their order. Each has 5 s unless it says otherwise.
namespace phase {
inline constexpr char kBeforeServiceUnbind[] = "before-service-unbind";
inline constexpr char kServiceUnbind[] = "service-unbind";
inline constexpr char kServiceRequestsDone[] = "service-requests-done";
inline constexpr char kServiceStop[] = "service-stop";
inline constexpr char kBeforeClusterShutdown[] = "before-cluster-shutdown";
// 10 s.
inline constexpr char kShardingShutdown[] = "cluster-sharding-shutdown-region";
inline constexpr char kClusterLeave[] = "cluster-leave";
inline constexpr char kClusterExiting[] = "cluster-exiting";  // 10 s.
inline constexpr char kClusterExitingDone[] = "cluster-exiting-done";
inline constexpr char kClusterShutdown[] = "cluster-shutdown";
inline constexpr char kBeforeTerminate[] = "before-actor-system-terminate";
// 10 s. It is always the last, and the actors stop after its tasks.
inline constexpr char kTerminate[] = "actor-system-terminate";
}  // namespace phase

struct PhaseOptions {
  // The phases that it follows, and those that it precedes.
  std::vector<std::string> after;
  std::vector<std::string> before;

  Duration timeout = std::chrono::seconds(5);

  // If false, a task that fails or overruns ends the run here.
  bool recover = true;
};

// Tasks to run before a system's actors stop. Phases run one after another, and
// a phase's tasks at once, each on a thread of its own. Thread-safe.
class CoordinatedShutdown {
 public:
  virtual ~CoordinatedShutdown() = default;

  // Adds a phase, or gives one more dependencies and new limits. It fails on a
  // cycle or an unknown phase, and once the run has begun.
  virtual absl::Status DefinePhase(std::string_view name,
                                   PhaseOptions options) = 0;

  // These fail if the phase is unknown or has begun. A task may block. One that
  // overruns is left running, and the system's Shutdown waits for it.
  virtual absl::Status AddTask(std::string_view phase, std::string_view name,
                               std::function<absl::Status()> task) = 0;
  virtual absl::Status AddAsyncTask(std::string_view phase,
                                    std::string_view name,
                                    std::function<Future<Done>()> task) = 0;

  // A task that stops `actor` gracefully.
  absl::Status AddStop(std::string_view phase, const AnyRef& actor);

  // Runs the phases, once however often it is called, and then starts to stop
  // the actors under /user. An actor may call it, and ActorSystem::Shutdown
  // does. Phases that `limit` leaves no time for are skipped. The error names
  // each task that failed, overran or was skipped.
  virtual Future<Done> Run(Duration limit = kForever) = 0;

  // The result of Run, whoever calls that.
  virtual Future<Done> WhenDone() = 0;
};

}  // namespace troupe

#endif  // TROUPE_CORE_COORDINATED_SHUTDOWN_H_
