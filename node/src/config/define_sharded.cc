// The keys of what runs once in the cluster: entities and singletons.
#include <chrono>

#include "absl/strings/strip.h"
#include "node/src/config/definition.h"

namespace troupe::node {
namespace {

using namespace std::chrono_literals;

absl::Status CheckTypeName(const std::string& name) {
  return CheckEntityType(name, {});
}

// The keys that EntityOptions and SingletonOptions share.
template <class Options>
Keys DefinePlacement(ActorConfig* actor, Options& o, Scope scope) {
  Keys keys = DefineType(actor, scope);
  Append(keys,
         {{"role", "Only nodes with this role host it. The others route to it.",
           Text(&o.role, CheckName)},
          {"proxy_only", "This node only routes to it, and needs no `type`.",
           Flag(&o.proxy_only)},
          {"buffer_limit",
           "Messages that may wait on this node while it moves or has no home.",
           Integer(&o.buffer_limit, 1, kBillion)},
          {"stored_as",
           "Its name in the journal, if not its own. After a rename, give the "
           "old name to keep its history.",
           Text(&o.stored_as, CheckTypeName)}});
  return keys;
}

Verdict CheckHosted(const ActorConfig& actor, bool proxy_only, Scope scope) {
  if (actor.router || !actor.node.empty()) {
    return Problem{
        .cause = "an entity or singleton has neither a router nor a node"};
  }
  if (proxy_only || scope.config.seed_only || !actor.type.empty()) return {};
  return Problem{{"type"}, "is required, unless proxy_only is true"};
}

Verdict CheckOptions(const EntityOptions& options) {
  const absl::Status status = CheckEntityType("NAME", options);
  return ByField(
      absl::Status(status.code(),
                   absl::StripPrefix(status.message(), "entity type NAME: ")));
}

Binding DefineEntity(EntityConfig* c, Scope scope) {
  EntityOptions& o = c->options;
  Keys keys = DefinePlacement(&c->actor, o, scope);
  Append(keys,
         {{"shards",
           "The units that move between nodes: about ten for each node that "
           "the cluster will ever have. A node whose count differs from the "
           "members' cannot join.",
           Integer(&o.shards, 1, kMaxShards)},
          {"passivate_after",
           "Stops an entity that has been idle for this long, which loses what "
           "it has not stored. By default `2m` for persistent entities, and "
           "`never` for others.",
           Optional(&o.passivate_after,
                    [](Duration* idle) { return Time(idle, 1ms, kForever); })},
          {"max_entities",
           "Above this many on a node, the least recently used are stopped "
           "likewise. 0 is no limit.",
           Integer(&o.max_entities, 0, kBillion)},
          {"remember_entities",
           "Notes in the journal which entities run, and starts them again "
           "after a move or a restart.",
           Flag(&o.remember_entities)},
          {"rebalance_threshold",
           "Shards move once two nodes differ by more than this many.",
           Integer(&o.rebalance_threshold, 1, kMaxShards)},
          {"max_moves",
           "How many shards move at once, by default an eighth of them and at "
           "least 32. Fewer do if they hold many entities.",
           Optional(&o.max_moves,
                    [](int* moves) { return Integer(moves, 1, kMaxShards); })},
          {"allocation",
           "A name given to `Types::AddAllocation`. By default the shards are "
           "spread evenly.",
           Text(&c->allocation,
                NameIn(scope.types.allocations, "allocation strategy"))},
          {"shard_function",
           "A name given to `Types::AddShardFunction`, the same on every node. "
           "By default XXH3 of the id.",
           Text(&c->shard_function,
                NameIn(scope.types.shard_functions, "shard function"))}});
  Append(keys, DefineRunning(&c->actor, scope));
  return Section(std::move(keys))
      .Check([c, scope] {
        return CheckHosted(c->actor, c->options.proxy_only, scope);
      })
      .Check([c] { return CheckOptions(c->options); });
}

Binding DefineSingleton(SingletonConfig* c, Scope scope) {
  Keys keys = DefinePlacement(&c->actor, c->options, scope);
  Append(keys, DefineRunning(&c->actor, scope));
  return Section(std::move(keys)).Check([c, scope] {
    return CheckHosted(c->actor, c->options.proxy_only, scope);
  });
}

}  // namespace

Keys DefineSharded(Config& config, const Types& types) {
  const Scope scope{config, types};
  return {
      {"entities",
       "Types of entity, spread over the cluster and reached as "
       "`/entity/NAME/ID`.",
       MapOf(&config.entities, CheckTypeName,
             [scope](EntityConfig* c) { return DefineEntity(c, scope); })
           .Growing()},
      {"singletons",
       "Actors that run once, on the oldest member, and are reached as "
       "`/singleton/NAME`.",
       MapOf(
           &config.singletons,
           [](const std::string& name) { return CheckSingleton(name, {}); },
           [scope](SingletonConfig* c) { return DefineSingleton(c, scope); })
           .Growing()}};
}

}  // namespace troupe::node
