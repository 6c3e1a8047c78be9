#include "node/src/observe/node_metrics.h"

#include <algorithm>
#include <ctime>
#include <limits>
#include <map>
#include <utility>

#include "prometheus/metric_family.h"
#include "prometheus/text_serializer.h"
#include "troupe/core/internal/resident_memory.h"

namespace troupe::node {
namespace {

const std::time_t kStartTime = std::time(nullptr);

prometheus::MetricType Convert(const Metric& metric,
                               prometheus::ClientMetric& out) {
  for (const auto& [name, value] : metric.labels)
    out.label.push_back({name, value});
  switch (metric.kind) {
    case Metric::Kind::kCounter:
      out.counter.value = metric.value;
      return prometheus::MetricType::Counter;
    case Metric::Kind::kGauge:
      out.gauge.value = metric.value;
      return prometheus::MetricType::Gauge;
    case Metric::Kind::kHistogram:
      break;
  }
  constexpr auto& kBounds = DurationHistogram::kBounds;
  out.histogram.sample_sum = metric.value;
  for (size_t i = 0; i < metric.buckets.size(); ++i) {
    out.histogram.sample_count += metric.buckets[i];
    out.histogram.bucket.push_back(
        {out.histogram.sample_count,
         i < kBounds.size() ? kBounds[i]
                            : std::numeric_limits<double>::infinity()});
  }
  return prometheus::MetricType::Histogram;
}

}  // namespace

void WriteProcessMetrics(MetricWriter& out) {
  out.Gauge("troupe_build_info", "Always 1, with Troupe's release as a label.",
            1, {{"version", TROUPE_VERSION}});
  out.Gauge("process_start_time_seconds",
            "When the process started, in Unix time.", kStartTime);
  out.Counter("process_cpu_seconds_total", "CPU time that it has used.",
              static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  out.Gauge("process_resident_memory_bytes", "Memory that it holds.",
            ResidentMemory());
}

void WriteClusterMetrics(const Cluster& cluster, MetricWriter& out) {
  const ClusterState state = cluster.state();
  const View& view = *state.view;
  for (const MemberStatus status :
       {MemberStatus::kJoining, MemberStatus::kUp, MemberStatus::kLeaving}) {
    out.Gauge("troupe_cluster_members", "Members in this node's view.",
              std::ranges::count(view.members, status, &Member::status),
              {{"status", std::string(ToString(status))}});
  }
  out.Gauge("troupe_cluster_unreachable_members",
            "Members that this node cannot reach.", state.unreachable.size());
  out.Gauge("troupe_cluster_view", "The number of this node's view.",
            view.number);
  out.Gauge("troupe_cluster_leased", "1 while this node is up with a lease.",
            cluster.ready() ? 1 : 0);
  out.Gauge("troupe_cluster_voter", "1 while this node is a voter.",
            view.IsVoter(state.self.node) ? 1 : 0);
  const Member* oldest = view.Oldest();
  out.Gauge("troupe_cluster_oldest", "1 while this node is the oldest member.",
            oldest != nullptr && oldest->id == state.self ? 1 : 0);
}

std::string FormatMetrics(const std::vector<Metric>& metrics) {
  std::map<std::string, size_t> places;
  std::vector<prometheus::MetricFamily> families;
  for (const Metric& metric : metrics) {
    const auto [place, is_new] = places.emplace(metric.name, families.size());
    if (is_new) families.push_back({metric.name, metric.help});
    prometheus::MetricFamily& family = families[place->second];
    family.type = Convert(metric, family.metric.emplace_back());
  }
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace troupe::node
