#ifndef TROUPE_CORE_SRC_DEPLOYER_H_
#define TROUPE_CORE_SRC_DEPLOYER_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "troupe/core/deployment.h"
#include "troupe/core/mutex.h"
#include "troupe/core/system.h"

namespace troupe::internal {

class Cell;

// Decides what a spawn starts, given the deployments by path: an actor, a
// router, or the stand-in for an actor on another node. Thread-safe.
class Deployer {
 public:
  // Throws std::invalid_argument for a bad path. Keeps pointers into the map.
  explicit Deployer(const std::map<std::string, ActorOverrides>& deployments);

  bool has_deployments() const { return !deployments_.empty(); }

  absl::StatusOr<AnyRef> Spawn(Cell& parent, Props props,
                               std::string_view name);

  void SetRemote(ActorSystem::RemoteDeployer remote);

 private:
  struct Deployment {
    std::vector<std::string> pattern;
    const ActorOverrides* overrides;
  };

  Props Overlay(const Cell& parent, Props props, std::string_view name) const;
  absl::StatusOr<std::shared_ptr<const ActorSystem::RemoteDeployer>> RemoteFor(
      const std::string& node);
  absl::StatusOr<AnyRef> SpawnRouter(Cell& parent, const Props& props,
                                     std::string_view name);

  std::vector<Deployment> deployments_;  // The least specific first.

  Mutex mutex_;
  std::shared_ptr<const ActorSystem::RemoteDeployer> remote_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_DEPLOYER_H_
