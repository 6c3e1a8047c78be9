#ifndef TROUPE_CORE_SRC_SHUTDOWN_PLAN_H_
#define TROUPE_CORE_SRC_SHUTDOWN_PLAN_H_

#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "troupe/core/coordinated_shutdown.h"
#include "troupe/core/mutex.h"

namespace troupe::internal {

class Runtime;

// A system's CoordinatedShutdown. An actor under /system runs the phases, and
// gives each task an actor named after it, so that a shutdown that waits for a
// task names it as it would any other.
class ShutdownPlan final : public CoordinatedShutdown {
 public:
  explicit ShutdownPlan(Runtime& runtime);

  absl::Status DefinePhase(std::string_view name,
                           PhaseOptions options) override;
  absl::Status AddTask(std::string_view phase, std::string_view name,
                       std::function<absl::Status()> task) override;
  absl::Status AddAsyncTask(std::string_view phase, std::string_view name,
                            std::function<Future<Done>()> task) override;
  Future<Done> Run(Duration limit) override;
  Future<Done> WhenDone() override;

  // Whether the run has ended at a phase that does not recover.
  bool aborted() const { return aborted_; }

 private:
  class Conductor;

  struct Job {
    std::string name;
    std::function<Future<Done>()> start;
  };
  struct Phase {
    Duration timeout;
    bool recover = true;
    std::set<std::string> after;
    std::vector<Job> jobs;
    bool begun = false;
  };
  using Phases = std::map<std::string, Phase, std::less<>>;

  // Nothing if there is a cycle.
  static std::optional<std::vector<std::string>> Order(const Phases& phases);
  static absl::Status Unknown(const Phases& phases, std::string_view name);

  std::vector<std::string> PhasesInOrder();
  // Hands over its jobs, and takes no more.
  Phase Begin(const std::string& name);
  void End(const absl::Status& result);

  Runtime& runtime_;
  std::atomic<bool> aborted_ = false;

  Mutex mutex_;
  Phases phases_ ABSL_GUARDED_BY(mutex_);
  bool started_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<absl::Status> result_ ABSL_GUARDED_BY(mutex_);
  std::vector<Promise<Done>> waiting_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_SHUTDOWN_PLAN_H_
