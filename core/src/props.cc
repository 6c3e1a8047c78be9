#include "troupe/core/props.h"

#include <utility>

#include "core/src/cell.h"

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
