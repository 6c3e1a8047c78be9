#include "troupe/core/spawner.h"

#include <utility>

#include "core/src/cell.h"
#include "troupe/core/system.h"

namespace troupe {

AnyRef Spawner::Spawn(Props props, std::string_view name) {
  absl::StatusOr<AnyRef> child = TrySpawn(std::move(props), name);
  if (child.ok()) return *std::move(child);
  // A race with shutdown is nobody's mistake: the child is born stopped.
  if (absl::IsUnavailable(child.status())) {
    return cell_->System()->FromUri(cell_->Path() + "/" + std::string(name) +
                                    "#0");
  }
  throw SpawnError(std::string(child.status().message()));
}

absl::StatusOr<AnyRef> Spawner::TrySpawn(Props props, std::string_view name) {
  return cell_->SpawnChild(std::move(props), name);
}

}  // namespace troupe
