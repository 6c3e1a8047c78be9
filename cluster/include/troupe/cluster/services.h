#ifndef TROUPE_CLUSTER_SERVICES_H_
#define TROUPE_CLUSTER_SERVICES_H_

#include <chrono>
#include <memory>

#include "troupe/core/time.h"

namespace troupe {

class ActorSystem;
class Cluster;
class Remote;

struct ClusterServicesOptions {
  // How long a node must have been gone before its shares of replicated
  // counters are folded together. One that returns later loses the increments
  // of its last leased moments that had reached nobody.
  Duration prune_after = std::chrono::minutes(10);
};

// Runs pub/sub and replicated data on one member: PubSub and Replicated
// find them by its system. Every member must run them, as each Node does.
class ClusterServices {
 public:
  // Call it before Cluster::Start. Destroy the result after Cluster::Stop, and
  // before `remote`.
  static std::unique_ptr<ClusterServices> Start(
      ActorSystem& system, Remote& remote, Cluster& cluster,
      const ClusterServicesOptions& options = {});

  // Fails the calls that still wait.
  virtual ~ClusterServices() = default;
};

}  // namespace troupe

#endif  // TROUPE_CLUSTER_SERVICES_H_
