#include "troupe/core/spawner.h"

#include <utility>

#include "core/src/cell.h"
#include "troupe/core/system.h"

namespace troupe {
namespace {

class TypedFactory final : public internal::Factory {
 public:
  TypedFactory(RefPtr<const Factory> inner, internal::RegisteredType type)
      : Factory(inner->handlers()),
        inner_(std::move(inner)),
        type_(std::move(type)) {}

  Actor* Make() const override { return inner_->Make(); }
  const internal::RegisteredType& type() const override { return type_; }

 private:
  const RefPtr<const Factory> inner_;
  const internal::RegisteredType type_;
};

}  // namespace

const internal::RegisteredType& internal::Factory::type() const {
  static const RegisteredType* const none = new RegisteredType;
  return *none;
}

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

Props Props::Group(RouterOptions router) {
  class Unused : public Actor {};
  return Of<Unused>().With({.router = std::move(router)});
}

Props Props::WithType(std::string name, std::string settings) const {
  Props changed = *this;
  changed.factory_ = MakeRef<TypedFactory>(
      factory_, internal::RegisteredType{std::move(name), std::move(settings)});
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
