#include "troupe/core/router_options.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace troupe {
namespace {

constexpr int kMostVirtualNodes = 1000;

absl::Status Invalid(const char* field, const std::string& cause) {
  return absl::InvalidArgumentError(absl::StrCat(field, ": ", cause));
}

// Keeps the first error.
template <class Number>
void CheckRange(absl::Status& status, const char* field, Number value,
                Number low, Number high) {
  if (value >= low && value <= high) return;
  status.Update(Invalid(field, absl::StrCat("must be from ", low, " to ", high,
                                            ", not ", value)));
}

absl::Status CheckRanges(const RouterOptions& options) {
  constexpr int kBillion = 1'000'000'000;
  absl::Status status;
  CheckRange(status, "pool", options.pool, 0, kMostRoutees);
  CheckRange(status, "virtual_nodes", options.virtual_nodes, 1,
             kMostVirtualNodes);
  if (options.within <= Duration::zero())
    status.Update(Invalid("within", "must be more than 0"));
  if (options.interval < Duration::zero())
    status.Update(Invalid("interval", "must not be negative"));
  if (!options.resizer) return status;
  const Resizer& resizer = *options.resizer;
  CheckRange(status, "resizer.max", resizer.max, 1, kMostRoutees);
  CheckRange(status, "resizer.min", resizer.min, 1, resizer.max);
  CheckRange(status, "resizer.messages_per_resize", resizer.messages_per_resize,
             1, kBillion);
  CheckRange(status, "resizer.pressure_threshold", resizer.pressure_threshold,
             0, kBillion);
  CheckRange(status, "resizer.rampup_rate", resizer.rampup_rate, 0.0, 100.0);
  CheckRange(status, "resizer.backoff_rate", resizer.backoff_rate, 0.0, 1.0);
  CheckRange(status, "resizer.backoff_threshold", resizer.backoff_threshold,
             0.0, 1.0);
  return status;
}

absl::Status CheckCluster(const RouterOptions& options) {
  if (options.pool > 0 || options.resizer) {
    return Invalid(options.resizer ? "resizer" : "pool",
                   "a cluster router's size follows its nodes: set "
                   "`cluster.max_routees` and `cluster.max_per_node`");
  }
  if (!options.nodes.empty())
    return Invalid("nodes",
                   "a cluster router finds its nodes by `cluster.roles`");
  if (options.strategy == Routing::kBalancing ||
      options.strategy == Routing::kSmallestMailbox) {
    return Invalid("strategy", "this one cannot see other nodes' mailboxes");
  }
  for (const std::string& path : options.paths) {
    if (!path.starts_with('/')) {
      return Invalid(
          "paths",
          "'" + path + "' must start with /: it is looked for on each node");
    }
  }
  const ClusterRouting& limits = *options.cluster;
  if (!options.paths.empty() && limits.max_per_node != 1)
    return Invalid("cluster.max_per_node",
                   "is for a pool, and this is a group");
  absl::Status status;
  CheckRange(status, "cluster.max_routees", limits.max_routees, 1,
             kMostRoutees);
  CheckRange(status, "cluster.max_per_node", limits.max_per_node, 1,
             kMostRoutees);
  return status;
}

}  // namespace

absl::Status CheckRouterOptions(const RouterOptions& options) {
  if (absl::Status ranges = CheckRanges(options); !ranges.ok()) return ranges;
  if (options.cluster) return CheckCluster(options);
  if (options.is_pool()) {
    if (!options.paths.empty())
      return Invalid("paths", "are for a group, and this is a pool");
    if (options.strategy == Routing::kBalancing && !options.nodes.empty())
      return Invalid("nodes", "a balancing pool's routees share a mailbox");
    if (std::ranges::count(options.nodes, "") > 0)
      return Invalid("nodes", "one is empty");
    return absl::OkStatus();
  }
  if (options.strategy == Routing::kBalancing ||
      options.strategy == Routing::kSmallestMailbox) {
    return Invalid("strategy", "this one needs a pool: set `pool`");
  }
  if (!options.nodes.empty())
    return Invalid("nodes", "are for a pool: set `pool`");
  if (options.paths.size() > kMostRoutees)
    return Invalid("paths", absl::StrCat("are more than ", kMostRoutees));
  for (const std::string& path : options.paths) {
    if (!path.starts_with('/') && !path.starts_with("troupe://")) {
      return Invalid("paths", "'" + path + "' must start with / or troupe://");
    }
  }
  return absl::OkStatus();
}

}  // namespace troupe
