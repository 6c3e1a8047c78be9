#ifndef TROUPE_CORE_SRC_DEPLOYER_H_
#define TROUPE_CORE_SRC_DEPLOYER_H_

#include <atomic>
#include <list>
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
  using ByPath = std::map<std::string, ActorOverrides>;

  // Both throw std::invalid_argument for a bad path.
  explicit Deployer(ByPath deployments) { Install(std::move(deployments)); }
  void Replace(ByPath deployments, Cell& root);  // See Redeploy.

  bool has_deployments() const { return !plan().deployments.empty(); }

  absl::StatusOr<AnyRef> Spawn(Cell& parent, Props props,
                               std::string_view name);

  void SetRemote(ActorSystem::RemoteDeployer remote);

 private:
  struct Deployment {
    std::vector<std::string> pattern;
    const ActorOverrides* overrides;
  };

  struct Plan {
    // The options of the most specific pattern that makes `path` a router.
    const RouterOptions* RouterAt(const std::vector<std::string>& path) const;

    ByPath by_path;
    std::vector<Deployment> deployments;  // The least specific first.
  };

  const Plan& plan() const { return *plan_.load(std::memory_order_acquire); }
  // Gives the plan that it replaces.
  const Plan* Install(ByPath deployments);
  Props Overlay(const Cell& parent, Props props, std::string_view name) const;
  absl::StatusOr<std::shared_ptr<const ActorSystem::RemoteDeployer>> RemoteFor(
      const std::string& node);
  absl::StatusOr<AnyRef> SpawnRouter(Cell& parent, const Props& props,
                                     std::string_view name);

  std::atomic<const Plan*> plan_ = nullptr;

  Mutex mutex_;
  // Earlier ones are kept, so that a spawn needs no lock to read one.
  std::list<Plan> plans_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const ActorSystem::RemoteDeployer> remote_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_DEPLOYER_H_
