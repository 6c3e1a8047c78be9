#ifndef TROUPE_SHARDING_SRC_METRICS_H_
#define TROUPE_SHARDING_SRC_METRICS_H_

#include "sharding/src/catalog.h"
#include "troupe/core/metrics.h"

namespace troupe::sharding {

void WriteMetrics(const Catalog& catalog, MetricWriter& out);

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_METRICS_H_
