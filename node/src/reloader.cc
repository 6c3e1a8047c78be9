#include "node/src/reloader.h"

#include <utility>

#include "node/src/config/changes.h"
#include "node/src/deployer.h"
#include "node/src/text.h"
#include "troupe/core/redeploy.h"

namespace troupe::node {

absl::StatusOr<Changes> Reloader::Reload(Config next) {
  if (absl::Status valid = CheckConfig(next, host_.types()); !valid.ok())
    return valid;
  Lock lock(mutex_);
  if (closed_) return absl::UnavailableError("this node is shutting down");
  const auto changes = ListChanges(running_, next, host_.types());
  if (!changes.ok() || changes->empty()) return changes;

  absl::Status status = CheckNamesAreFree(next);
  for (const auto& part : parts_) {
    if (status.ok()) status = part->AdmitReload(next);
  }
  // The other members can refuse this step, so it is the first to change
  // anything.
  if (status.ok()) status = AddSharded(next);
  if (status.ok()) status = Apply(std::move(next));
  if (!status.ok()) return status;
  for (const std::string& change : *changes) {
    host_.system().log().Write(LogLevel::kInfo, "node", "reloaded " + change);
  }
  return changes;
}

void Reloader::Close() {
  Lock lock(mutex_);
  closed_ = true;
}

absl::Status Reloader::CheckNamesAreFree(const Config& next) {
  for (const auto& [name, actor] : next.actors) {
    if (running_.actors.contains(name) ||
        !host_.system().Resolve("/user/" + name).ok())
      continue;
    return Blame({"actors", name},
                 Invalid("the program has started an actor with that name"));
  }
  return {};
}

absl::Status Reloader::AddSharded(const Config& next) {
  auto [entities, singletons] = NewSharded(running_, next, host_);
  if (entities.empty() && singletons.empty()) return {};
  const char* key = entities.empty() ? "singletons" : "entities";
  return Blame(
      {key}, host_.sharding().Add(std::move(entities), std::move(singletons)));
}

// All of this has been checked, and fails only through a race with the program
// or with the node's end.
absl::Status Reloader::Apply(Config next) {
  Redeploy(host_.system(), ToDeployments(next, host_.types()));
  absl::Status status;
  for (const auto& part : parts_) status.Update(part->Reload(running_, next));
  const Config previous = std::exchange(running_, next);
  for (const auto& [name, actor] : next.actors) {
    if (previous.actors.contains(name)) continue;
    const absl::Status spawned = SpawnActor(name, actor, host_);
    if (!spawned.ok()) running_.actors.erase(name);  // To try it again.
    status.Update(spawned);
  }
  if (status.ok()) return status;
  return absl::Status(
      status.code(),
      absl::StrCat(status.message(), "; the other changes were made"));
}

}  // namespace troupe::node
