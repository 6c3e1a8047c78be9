#include "sharding/src/metrics.h"

#include <string>

namespace troupe::sharding {
namespace {

struct EventMetric {
  Event event;
  const char* name;
  const char* help;
};

constexpr EventMetric kEventMetrics[kEvents] = {
    {Event::kShardStarted, "shard_starts", "Shards that this node took up."},
    {Event::kShardReleased, "shard_releases",
     "Shards that this node handed off."},
    {Event::kMoveCalledOff, "moves_called_off",
     "Hand-offs that took too long, and were put off."},
    {Event::kPassivated, "passivations",
     "Entities asked to stop for being idle or too many."},
    {Event::kReminded, "reminders", "Reminders that entities handled."},
};

}  // namespace

void WriteMetrics(const Catalog& catalog, MetricWriter& out) {
  for (const auto& [type, directory] : catalog.All()) {
    const TypeContext& context = directory->context();
    if (context.singleton) {
      out.Gauge("troupe_singleton_hosted", "1 if the singleton lives here.",
                context.hosted, {{"name", std::string(SingletonName(type))}});
      continue;
    }
    const Metric::Labels labels = {{"type", type}};
    out.Gauge("troupe_sharding_shards", "Shards that live on this node.",
              context.hosted, labels);
    out.Gauge("troupe_sharding_entities", "Entities that run on this node.",
              context.live, labels);
    out.Gauge("troupe_sharding_buffered",
              "Messages that wait for a shard's home.", context.buffered,
              labels);
    for (const auto& [event, name, help] : kEventMetrics) {
      out.Counter("troupe_sharding_" + std::string(name) + "_total", help,
                  context.events[static_cast<size_t>(event)], labels);
    }
  }
}

}  // namespace troupe::sharding
