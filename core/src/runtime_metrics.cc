// What the runtime itself exports.
#include "core/src/runtime.h"

namespace troupe::internal {

void Runtime::WriteMetrics(MetricWriter& out) {
  Tally::Totals totals = {};
  for (Dispatcher* pool : Dispatchers()) pool->AddTallies(totals);
  const double stopped = totals[Tally::kStopped];
  const double started = totals[Tally::kStarted];
  out.Gauge("troupe_actors", "Actors that are running, entities included.",
            std::max(started - stopped, 0.0));
  out.Counter("troupe_actors_started_total", "Actors that have started.",
              started);
  out.Counter("troupe_actor_failures_total",
              "Failures that went to a supervisor.", totals[Tally::kFailures]);
  out.Counter("troupe_actor_restarts_total", "Restarts of actors.",
              totals[Tally::kRestarts]);
  out.Counter("troupe_messages_total", "Messages that actors have handled.",
              totals[Tally::kMessages]);
  out.Gauge(
      "troupe_mailbox_peak_messages",
      "About the deepest mailbox that a sender has met in the last minute.",
      deepest_mailbox_.Read(timers_.Now()));
  for (int i = 0; i < kDeadLetterReasons; ++i) {
    const auto reason = static_cast<DeadLetterReason>(i);
    out.Counter("troupe_dead_letters_total",
                "Messages that are known not to have been handled.",
                dead_letters_.Count(reason),
                {{"reason", std::string(NameOf(reason))}});
  }
  const auto write_pool = [&](const std::string& name, const Dispatcher& pool) {
    out.Gauge("troupe_workers_awake", "Threads of a pool that are not asleep.",
              pool.awake(), {{"pool", name}});
  };
  write_pool("default", *shared_pool_);
  for (const auto& [name, pool] : named_pools_) {
    if (name != "default") write_pool(name, *pool);
  }
}

}  // namespace troupe::internal
