#ifndef TROUPE_NODE_SRC_OBSERVE_STATS_H_
#define TROUPE_NODE_SRC_OBSERVE_STATS_H_

#include <deque>
#include <vector>

#include "troupe/core/metrics.h"
#include "troupe/v1/inspect.pb.h"

namespace troupe::node {

// A node's figures for each of its last seconds. Not thread-safe.
class StatsHistory {
 public:
  static constexpr size_t kMostSeconds = 300;

  // Adds the span since the last call. The first gives one with no rates.
  void Record(const std::vector<Metric>& metrics, Instant now);

  // Newest first.
  const std::deque<v1::Stats>& seconds() const { return seconds_; }

 private:
  std::deque<v1::Stats> seconds_;
  v1::Stats totals_;  // Holds counts since the start in place of rates.
  Instant recorded_;
};

// Adds another node's second to `sum`.
void AddStats(const v1::Stats& more, v1::Stats& sum);

// Replaces the buckets with percentiles.
void EstimatePercentiles(v1::Stats& stats);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_OBSERVE_STATS_H_
