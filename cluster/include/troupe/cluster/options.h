#ifndef TROUPE_CLUSTER_OPTIONS_H_
#define TROUPE_CLUSTER_OPTIONS_H_

#include <chrono>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "troupe/cluster/view.h"
#include "troupe/core/time.h"

namespace troupe {

struct ClusterOptions {
  // Holds the node's id, view and votes. Created if missing, and locked while
  // the node runs. If empty nothing is stored, and each start is a new node.
  std::string data_dir;

  // HOST:PORT of the nodes to contact, the same list on every node. A majority
  // of them found the cluster. With no seeds, a node founds one by itself.
  std::vector<std::string> seeds;
  // In place of `seeds`: NAME:PORT, where each address of NAME is a seed.
  std::string seed_dns;
  // How many addresses `seed_dns` has when complete. Required with it: a
  // shorter answer is used to join a cluster, never to found one.
  int seed_count = 0;

  // Members stay `joining` until there have once been this many.
  int min_members = 1;

  // What this node says of itself. See Member.
  std::vector<std::string> roles;
  std::string zone;
  std::string version;
  Facts facts;
  Facts terms;

  // The silence after which a member is dropped. A lease lasts nine tenths of
  // it. Raising it rides out longer pauses and slows failover by as much. It is
  // at least 2 s, and a joiner whose value differs is refused.
  Duration drop_after = std::chrono::seconds(3);

  // For tests: how fast the clock of its leases and heartbeats runs, from 0.5
  // to 2. The promises hold from 0.95 to 1.05.
  double clock_rate = 1;
};

// Cluster::Create checks this too. The error is "FIELD: cause".
absl::Status CheckClusterOptions(const ClusterOptions& options);

}  // namespace troupe

#endif  // TROUPE_CLUSTER_OPTIONS_H_
