// What the runtime itself exports.
#include "core/src/runtime.h"

namespace troupe::internal {

void Runtime::WriteMetrics(MetricWriter& out) {
  const std::vector<Dispatcher*> dispatchers = Dispatchers();
  const auto total = [&](Count Tally::* count) {
    uint64_t sum = (threadless_tally_.*count).value();
    for (const Dispatcher* pool : dispatchers) sum += pool->Total(count);
    return static_cast<double>(sum);
  };
  const double stopped = total(&Tally::stopped);
  const double started = total(&Tally::started);
  out.Gauge("troupe_actors", "Actors that are running, entities included.",
            std::max(started - stopped, 0.0));
  out.Counter("troupe_actors_started_total", "Actors that have started.",
              started);
  out.Counter("troupe_actor_failures_total",
              "Failures that went to a supervisor.", total(&Tally::failures));
  out.Counter("troupe_actor_restarts_total", "Restarts of actors.",
              total(&Tally::restarts));
  out.Counter("troupe_messages_total", "Messages that actors have handled.",
              total(&Tally::messages));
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
