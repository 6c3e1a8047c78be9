#ifndef TROUPE_CORE_SRC_RUNTIME_H_
#define TROUPE_CORE_SRC_RUNTIME_H_

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/src/dead_letter_office.h"
#include "core/src/deployer.h"
#include "core/src/directory.h"
#include "core/src/dispatcher.h"
#include "core/src/memory_budget.h"
#include "core/src/node_roster.h"
#include "core/src/patrol.h"
#include "core/src/pollers.h"
#include "core/src/recent_peak.h"
#include "core/src/shutdown_plan.h"
#include "core/src/timers.h"
#include "troupe/core/context.h"
#include "troupe/core/metrics.h"
#include "troupe/core/system.h"

namespace troupe::internal {

// All that an ActorSystem consists of. Its threads end at shutdown, but its
// memory stays while anything pins it, so that references are always safe to
// use. Thread-safe.
class Runtime : public RefCounted {
 public:
  explicit Runtime(SystemOptions options);

  // Counts on a stripe, which the result names, so that spawns do not contend.
  uint8_t Pin();
  void Unpin(uint8_t stripe);
  // For the ActorSystem's destructor.
  void Disown();

  ActorSystem& system() { return system_; }
  const SystemOptions& options() const { return options_; }
  const Logger& log() const { return log_; }
  EventBus& events() { return events_; }
  Timers& timers() { return timers_; }
  Patrol& patrol() { return patrol_; }
  Pollers& pollers() { return pollers_; }
  MemoryBudget& memory() { return memory_; }
  DeadLetterOffice& dead_letters() { return dead_letters_; }
  Directory& directory() { return directory_; }
  Deployer& deployer() { return deployer_; }
  NodeRoster& node_roster() { return node_roster_; }
  std::atomic<bool>& paused() { return paused_; }
  ShutdownPlan& shutdown_plan() { return shutdown_plan_; }
  Metrics& metrics() { return metrics_; }
  RecentPeak& deepest_mailbox() { return deepest_mailbox_; }

  // Null while tracing is off.
  std::shared_ptr<const SpanSink> span_sink() {
    Lock lock(span_sink_lock_);
    return span_sink_;
  }
  void set_span_sink(std::shared_ptr<const SpanSink> sink) {
    Lock lock(span_sink_lock_);
    span_sink_.swap(sink);
  }

  Cell& root() const { return *root_; }
  Cell& user_guardian() const { return *user_guardian_; }
  Cell& remote_guardian() const { return *remote_guardian_; }
  Cell& system_guardian() const { return *system_guardian_; }

  Dispatcher& shared_pool() const { return *shared_pool_; }
  Dispatcher& blocking_pool();
  // The dispatcher for ActorOptions::dispatcher. A pinned one must be returned.
  absl::StatusOr<Dispatcher*> TakeDispatcher(const std::string& name);
  void ReturnPinned(Dispatcher& dispatcher);

  absl::Status Shutdown(Duration timeout);

  // For a manual system: runs one turn, or else the next alarms up to `limit`.
  bool Step(Instant limit);

 private:
  ~Runtime() override;

  Dispatcher* AddDispatcher(Dispatcher::Shape shape)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(dispatchers_mutex_);
  Dispatcher::Shape ShapeOf(const DispatcherOptions& options) const;
  std::vector<Dispatcher*> Dispatchers();
  void WriteMetrics(MetricWriter& out);
  bool PatrolAll(Instant now);
  absl::Status StopActors(Duration timeout);

  struct alignas(64) Stripe {
    std::atomic<int64_t> pins = 1;  // The owner's. Holds a reference if not 0.
  };
  std::array<Stripe, kStripes> stripes_;
  std::atomic<int> pinned_stripes_ = kStripes;
  std::atomic<bool> holds_guardians_ = true;

  const SystemOptions options_;
  const Logger log_;
  const double cores_;
  MemoryBudget memory_;
  Patrol patrol_;
  EventBus events_;
  DeadLetterOffice dead_letters_;
  Directory directory_;
  Deployer deployer_;
  NodeRoster node_roster_;
  alignas(64) std::atomic<bool> paused_ = false;
  [[maybe_unused]] char after_paused_[63];  // Workers read it at every turn.
  ShutdownPlan shutdown_plan_;
  Metrics metrics_;
  RecentPeak deepest_mailbox_;
  SpinLock span_sink_lock_;
  std::shared_ptr<const SpanSink> span_sink_ ABSL_GUARDED_BY(span_sink_lock_);

  Mutex dispatchers_mutex_;
  std::vector<std::unique_ptr<Dispatcher>> dispatchers_
      ABSL_GUARDED_BY(dispatchers_mutex_);
  std::vector<Dispatcher*> free_pinned_ ABSL_GUARDED_BY(dispatchers_mutex_);
  Dispatcher* shared_pool_;
  Dispatcher* blocking_pool_;
  std::map<std::string, Dispatcher*> named_pools_;

  Timers timers_;

  Cell* root_;
  Cell* user_guardian_;
  Cell* remote_guardian_;
  Cell* system_guardian_;
  Pollers pollers_{shared_pool()};
  ActorSystem system_;
  const Metrics::Handle own_metrics_ =
      metrics_.Add([this](MetricWriter& out) { WriteMetrics(out); });

  std::mutex shutdown_mutex_;
  bool tasks_reported_ = false;
  bool shut_down_ = false;
};

// Keeps a runtime's memory.
class RuntimePin {
 public:
  explicit RuntimePin(Runtime& runtime)
      : runtime_(runtime), stripe_(runtime.Pin()) {}
  RuntimePin(const RuntimePin& other) : RuntimePin(other.runtime_) {}
  ~RuntimePin() { runtime_.Unpin(stripe_); }

  Runtime* operator->() const { return &runtime_; }

 private:
  Runtime& runtime_;
  const uint8_t stripe_;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_RUNTIME_H_
