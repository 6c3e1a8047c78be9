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

Props Props::With(ActorOptions options) const {
  Props changed = *this;
  changed.options_ = std::make_shared<const ActorOptions>(std::move(options));
  return changed;
}

const ActorOptions& Props::options() const {
  return options_ ? *options_ : internal::DefaultOptions();
}

std::vector<const MessageType*> Props::AcceptedTypes() const {
  std::vector<const MessageType*> types;
  for (const internal::Handler& handler : factory_->handlers()) {
    if (handler.type != &kTypeOf<Message>) types.push_back(handler.type);
  }
  return types;
}

const ActorOptions& internal::DefaultOptions() {
  static const ActorOptions* const defaults = new ActorOptions;
  return *defaults;
}

}  // namespace troupe
