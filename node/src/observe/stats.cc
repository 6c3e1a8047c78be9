#include "node/src/observe/stats.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <string_view>
#include <utility>

namespace troupe::node {
namespace {

using v1::Stats;

// A field of Stats, which is the sum of a metric's series.
struct Figure {
  double (Stats::*get)() const;
  void (Stats::*set)(double);
  std::string_view metric;
  bool only_errors = false;

  bool is_rate() const { return metric.ends_with("_total"); }
  void Add(double more, Stats& sum) const { (sum.*set)((sum.*get)() + more); }
};

constexpr Figure kFigures[] = {
    {&Stats::actors, &Stats::set_actors, "troupe_actors"},
    {&Stats::entities, &Stats::set_entities, "troupe_sharding_entities"},
    {&Stats::shards, &Stats::set_shards, "troupe_sharding_shards"},
    {&Stats::resident_bytes, &Stats::set_resident_bytes,
     "process_resident_memory_bytes"},
    {&Stats::messages, &Stats::set_messages, "troupe_messages_total"},
    {&Stats::calls, &Stats::set_calls, "troupe_gateway_calls_total"},
    {&Stats::failed_calls, &Stats::set_failed_calls,
     "troupe_gateway_calls_total", true},
    {&Stats::dead_letters, &Stats::set_dead_letters,
     "troupe_dead_letters_total"},
    {&Stats::failures, &Stats::set_failures, "troupe_actor_failures_total"},
    {&Stats::sent_bytes, &Stats::set_sent_bytes,
     "troupe_remote_sent_bytes_total"},
    {&Stats::cpu_seconds, &Stats::set_cpu_seconds,
     "process_cpu_seconds_total"}};

Stats TotalsOf(const std::vector<Metric>& metrics) {
  const Metric::Labels::value_type success = {"code", "OK"};
  Stats totals;
  for (const Metric& metric : metrics) {
    if (metric.name == "troupe_gateway_ask_seconds") {
      totals.mutable_ask_buckets()->Assign(metric.buckets.begin(),
                                           metric.buckets.end());
    }
    for (const Figure& figure : kFigures) {
      if (metric.name == figure.metric &&
          !(figure.only_errors && std::ranges::count(metric.labels, success))) {
        figure.Add(metric.value, totals);
      }
    }
  }
  return totals;
}

// Takes a bucket's asks to be spread evenly between its bounds.
double Percentile(const Stats& stats, double share) {
  constexpr auto& kBounds = DurationHistogram::kBounds;
  const auto& buckets = stats.ask_buckets();
  double rank = share * std::accumulate(buckets.begin(), buckets.end(), 0.0);
  if (rank == 0) return 0;
  double lower = 0;
  for (int i = 0; i < std::min<int>(buckets.size(), kBounds.size()); ++i) {
    if (rank <= buckets[i])
      return lower + (kBounds[i] - lower) * rank / buckets[i];
    rank -= buckets[i];
    lower = kBounds[i];
  }
  return lower;
}

}  // namespace

void StatsHistory::Record(const std::vector<Metric>& metrics, Instant now) {
  Stats second = TotalsOf(metrics);
  if (seconds_.empty()) totals_ = second;
  const Stats before = std::exchange(totals_, second);
  const std::chrono::duration<double> time =
      now - std::exchange(recorded_, now);
  for (const Figure& figure : kFigures) {
    if (!figure.is_rate()) continue;
    const double added = (second.*figure.get)() - (before.*figure.get)();
    (second.*figure.set)(std::max(added, 0.0) / time.count());
  }
  for (int i = 0;
       i < std::min(second.ask_buckets_size(), before.ask_buckets_size());
       ++i) {
    second.set_ask_buckets(i, second.ask_buckets(i) - before.ask_buckets(i));
  }
  seconds_.push_front(std::move(second));
  if (seconds_.size() > kMostSeconds) seconds_.pop_back();
}

void AddStats(const Stats& more, Stats& sum) {
  for (const Figure& figure : kFigures) figure.Add((more.*figure.get)(), sum);
  auto& buckets = *sum.mutable_ask_buckets();
  while (buckets.size() < more.ask_buckets_size()) buckets.Add(0);
  for (int i = 0; i < more.ask_buckets_size(); ++i)
    buckets[i] += more.ask_buckets(i);
}

void EstimatePercentiles(Stats& stats) {
  stats.set_p50_seconds(Percentile(stats, 0.5));
  stats.set_p99_seconds(Percentile(stats, 0.99));
  stats.clear_ask_buckets();
}

}  // namespace troupe::node
