#ifndef TROUPE_NODE_SRC_OBSERVE_NODE_METRICS_H_
#define TROUPE_NODE_SRC_OBSERVE_NODE_METRICS_H_

#include <string>
#include <vector>

#include "troupe/cluster/cluster.h"
#include "troupe/core/metrics.h"

namespace troupe::node {

void WriteProcessMetrics(MetricWriter& out);
void WriteClusterMetrics(const Cluster& cluster, MetricWriter& out);

// In the text format of Prometheus.
std::string FormatMetrics(const std::vector<Metric>& metrics);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_OBSERVE_NODE_METRICS_H_
