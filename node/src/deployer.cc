#include "node/src/deployer.h"

#include <utility>

#include "node/src/config/definition.h"
#include "troupe/core/deployment.h"

namespace troupe::node {
namespace {

// Stands in for the type of entities that this node never starts.
class Nobody : public Actor {};

// The function that `name` stands for or, with no name, `otherwise`.
template <class Function>
Function Named(const std::map<std::string, Function>& functions,
               const std::string& name, Function otherwise = nullptr) {
  return name.empty() ? otherwise : functions.at(name);
}

Supervision ToSupervision(const SupervisionConfig& config) {
  Supervision supervision = config.rules;
  if (config.on_failure == Directive::kRestart) return supervision;
  supervision.decide = [directive =
                            config.on_failure](const std::exception& cause) {
    const bool fatal = dynamic_cast<const StartError*>(&cause) ||
                       dynamic_cast<const KilledError*>(&cause) ||
                       dynamic_cast<const DeathPactError*>(&cause);
    return fatal ? Directive::kStop : directive;
  };
  return supervision;
}

EntityType ToEntityType(const std::string& name, const EntityConfig& entity,
                        NodeHost& host) {
  const Types& types = host.types();
  EntityOptions options = entity.options;
  options.proxy_only = options.proxy_only || host.config().seed_only;
  options.allocate =
      Named(types.allocations, entity.allocation, options.allocate);
  options.shard_of =
      Named(types.shard_functions, entity.shard_function, options.shard_of);
  return {.name = name,
          .props = options.proxy_only ? Props::Of<Nobody>()
                                      : ToProps(entity.actor, host),
          .options = std::move(options)};
}

SingletonType ToSingletonType(const std::string& name,
                              const SingletonConfig& singleton,
                              NodeHost& host) {
  SingletonOptions options = singleton.options;
  options.proxy_only = options.proxy_only || host.config().seed_only;
  return {.name = name,
          .props = options.proxy_only ? Props::Of<Nobody>()
                                      : ToProps(singleton.actor, host),
          .options = std::move(options)};
}

}  // namespace

ActorOverrides ToOverrides(const Deployment& deployment, const Types& types) {
  ActorOverrides overrides;
  if (const std::string& name = deployment.dispatcher; !name.empty()) {
    overrides.dispatcher = name == kDefaultDispatcher ? "" : name;
  }
  if (const auto& mailbox = deployment.mailbox) {
    overrides.mailbox_capacity = mailbox->capacity;
    overrides.mailbox_priority = Named(types.priorities, mailbox->priority);
  }
  overrides.stash_capacity = deployment.stash_capacity;
  if (const auto& supervision = deployment.supervision) {
    overrides.supervision = ToSupervision(*supervision);
    overrides.restart_on_stop = supervision->restart_on_stop;
  }
  if (const auto& router = deployment.router) {
    overrides.router = router->options;
    overrides.router->hash_key =
        Named(types.hash_keys, router->hash_key, router->options.hash_key);
  }
  if (!deployment.node.empty()) overrides.node = deployment.node;
  return overrides;
}

std::map<std::string, ActorOverrides> ToDeployments(const Config& config,
                                                    const Types& types) {
  std::map<std::string, ActorOverrides> deployments;
  for (const auto& [pattern, deployment] : config.deployment) {
    deployments[pattern] = ToOverrides(deployment, types);
  }
  for (const auto& [name, actor] : config.actors) {
    deployments["/user/" + name] = ToOverrides(actor, types);
  }
  return deployments;
}

SystemOptions ToSystemOptions(const Config& config, const Types& types,
                              LogSink log) {
  SystemOptions options;
  options.name = config.name;
  options.log = std::move(log);
  options.memory_budget = config.memory_budget;
  for (const auto& [name, pool] : config.dispatchers) {
    (name == kDefaultDispatcher ? options.dispatcher
                                : options.dispatchers[name]) = pool;
  }
  options.deployments = ToDeployments(config, types);
  return options;
}

Props ToProps(const ActorConfig& actor, NodeHost& host) {
  const Props props = *host.PropsOf(actor.type, actor.settings);
  return props.With(
      Overridden(props.options(), ToOverrides(actor, host.types())));
}

Sharded NewSharded(const Config& running, const Config& next, NodeHost& host) {
  Sharded added;
  for (const auto& [name, entity] : next.entities) {
    if (running.entities.contains(name)) continue;
    added.entities.push_back(ToEntityType(name, entity, host));
  }
  for (const auto& [name, singleton] : next.singletons) {
    if (running.singletons.contains(name)) continue;
    added.singletons.push_back(ToSingletonType(name, singleton, host));
  }
  return added;
}

absl::Status SpawnActor(const std::string& name, const ActorConfig& actor,
                        NodeHost& host) {
  if (host.config().seed_only) return {};
  const Props props = actor.type.empty()
                          ? Props::Group(actor.router->options)
                          : *host.PropsOf(actor.type, actor.settings);
  return Blame({"actors", name}, host.system().TrySpawn(props, name).status());
}

}  // namespace troupe::node
