#include <chrono>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "node/src/config/definition.h"
#include "node/src/config/settings.h"
#include "node/src/feature.h"
#include "troupe/core/deployment.h"
#include "troupe/core/path.h"

namespace troupe::node {
namespace {

using namespace std::chrono_literals;

constexpr int64_t kBillion = 1'000'000'000;

template <class Map>
TextRule NameIn(const Map& map, const char* what) {
  return [&map, what](const std::string& name) {
    return map.contains(name) ? absl::OkStatus()
                              : Invalid(Unknown(what, name, NamesIn(map)));
  };
}

// A rule that one field is not above another.
template <class T>
auto Ordered(const char* low_key, const T* low, const char* high_key,
             const T* high) {
  return [=]() -> Verdict {
    if (*low <= *high) return {};
    return Problem{{low_key}, absl::StrCat("is more than ", high_key)};
  };
}

Binding DefineDispatcher(DispatcherOptions* c) {
  return Section({{"parallelism_min", "The fewest threads.",
                   Integer(&c->parallelism_min, 1, 4096)},
                  {"parallelism_factor", "Threads for each core.",
                   Number(&c->parallelism_factor, 0, 4096)},
                  {"parallelism_max", "The most threads.",
                   Integer(&c->parallelism_max, 1, 4096)},
                  {"throughput", "Messages in one actor's turn.",
                   Integer(&c->throughput, 1, 1'000'000)}})
      .Check(Ordered("parallelism_min", &c->parallelism_min, "parallelism_max",
                     &c->parallelism_max));
}

absl::Status CheckDispatcherName(const std::string& name) {
  if (name != kPinned) return CheckName(name);
  return Invalid("this name is taken: it gives an actor a thread of its own");
}

Binding DefineCapacity(size_t* count) { return Integer(count, 0, kBillion); }

Binding DefineMailbox(MailboxConfig* c, Scope scope) {
  return Section(
      {{"capacity", "The most messages that may wait. 0 is no bound.",
        Optional(&c->capacity, DefineCapacity)},
       {"priority", "A function that orders the messages.",
        Text(&c->priority,
             NameIn(scope.types.priorities, "priority function"))}});
}

Binding DefineBackoff(Backoff* c) {
  return Section({{"min", "The first wait.", Time(&c->min, 1ms, 24h)},
                  {"max", "The longest wait.", Time(&c->max, 1ms, 24h)},
                  {"jitter", "The share that is added at random.",
                   Number(&c->jitter, 0, 1)}})
      .Check(Ordered("min", &c->min, "max", &c->max));
}

Binding DefineSupervision(SupervisionConfig* c) {
  return Section(
      {{"on_failure", "What follows when a handler throws.",
        Choice(&c->on_failure, {"resume", "restart", "stop", "escalate"})},
       {"all_for_one", "A restart or stop applies to the siblings too.",
        Flag(&c->rules.all_for_one)},
       {"max_restarts", "One more than this stops the actor.",
        Optional(&c->rules.max_restarts,
                 [](int* count) { return Integer(count, 0, kBillion); })},
       {"within", "The window in which restarts are counted.",
        Time(&c->rules.within, 1ms, kForever)},
       {"backoff", "Waits longer before each restart.",
        Optional(&c->rules.backoff, DefineBackoff)},
       {"restart_on_stop", "Restarts an actor that stops itself.",
        Flag(&c->restart_on_stop)}});
}

Binding DefineResizer(Resizer* c) {
  return Section(
      {{"min", "The fewest routees.", Integer(&c->min, 1, kMostRoutees)},
       {"max", "The most routees.", Integer(&c->max, 1, kMostRoutees)},
       {"messages_per_resize", "How often it looks at the pool.",
        Integer(&c->messages_per_resize, 1, kBillion)},
       {"pressure_threshold", "The waiting messages that make a routee busy.",
        Integer(&c->pressure_threshold, 0, kBillion)},
       {"rampup_rate", "The share it grows by when all are busy.",
        Number(&c->rampup_rate, 0, 100)},
       {"backoff_rate", "The share it shrinks by.",
        Number(&c->backoff_rate, 0, 1)},
       {"backoff_threshold", "It shrinks when less than this share is busy.",
        Number(&c->backoff_threshold, 0, 1)}});
}

Verdict CheckRouter(const RouterOptions& options) {
  const absl::Status status = CheckRouterOptions(options);
  if (status.ok()) return {};
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(status.message(), absl::MaxSplits(": ", 1));
  return Problem{absl::StrSplit(parts.first, '.'), parts.second};
}

Binding DefineRouter(RouterConfig* config, Scope scope) {
  RouterOptions* c = &config->options;
  Keys keys = {
      {"strategy", "Which routees get a message.",
       Choice(&c->strategy, {"round_robin", "random", "broadcast",
                             "smallest_mailbox", "balancing", "consistent_hash",
                             "scatter_gather", "tail_chopping", "none"})},
      {"pool", "How many routees it starts as its children.",
       Integer(&c->pool, 0, kMostRoutees)},
      {"resizer", "Fits the pool's size to its load.",
       Optional(&c->resizer, DefineResizer)},
      {"nodes", "The nodes that get the pool's routees in turn.",
       TextList(&c->nodes, Dialable(scope.config))},
      {"paths", "In place of a pool: the actors to send to.",
       TextList(&c->paths,
                [](const std::string&) { return absl::OkStatus(); })},
      {"hash_key", "A function that gives a message's key.",
       Text(&config->hash_key,
            NameIn(scope.types.hash_keys, "hash-key function"))},
      {"virtual_nodes", "Points on the hash ring for each routee.",
       Integer(&c->virtual_nodes, 1, 10'000)},
      {"within", "How long it waits for the first reply.",
       Time(&c->within, 1ms, 24h)},
      {"interval", "The wait before one more routee is asked.",
       Time(&c->interval, 1ms, 24h)}};
  for (const auto& feature : AllFeatures())
    Append(keys, feature->RouterKeys(*config, scope));
  return Section(std::move(keys)).Check([c] { return CheckRouter(*c); });
}

// The keys for an actor that is not an entity.
Keys DefineDeployment(Deployment* c, Scope scope) {
  Keys keys = DefineRunning(c, scope);
  Append(keys, {{"router", "Makes it a pool or a group.",
                 Optional(&c->router,
                          [scope](RouterConfig* router) {
                            return DefineRouter(router, scope);
                          })},
                {"node", "Another node to run it on.",
                 Text(&c->node, Dialable(scope.config))}});
  return keys;
}

Binding DefineSettings(ActorConfig* c, const Types& types) {
  // Null if the type takes none, or is unknown, which its own key reports.
  const auto fresh = [c, &types] {
    const auto type = types.actors.find(c->type);
    const bool takes = type != types.actors.end() && type->second.new_settings;
    return takes ? type->second.new_settings() : nullptr;
  };
  return {.kind = "settings",
          .read = [c, fresh, &types](const Yaml& yaml) -> Verdict {
            if (const auto settings = fresh()) {
              c->settings = settings;
              return ReadSettings(yaml, *settings);
            }
            if (Verdict wrong = Expect(Yaml::Kind::kMap, yaml)) return wrong;
            if (yaml.children.empty() || !types.actors.contains(c->type))
              return {};
            return Problem{.cause = c->type + " takes no settings"};
          },
          .check = [c, &types]() -> Verdict {
            const auto type = types.actors.find(c->type);
            if (type == types.actors.end()) return {};
            return ToVerdict(CheckSettings(c->type, type->second, c->settings));
          },
          .print =
              [c, fresh] {
                const Settings settings = c->settings ? c->settings : fresh();
                return settings ? PrintSettings(*settings) : Yaml();
              }};
}

Binding DefineActor(ActorConfig* c, Scope scope) {
  Keys keys = DefineType(c, scope);
  Append(keys, DefineDeployment(c, scope));
  return Section(std::move(keys)).Check([c]() -> Verdict {
    const bool group = c->router && !c->router->options.paths.empty();
    if (group == c->type.empty()) return {};
    return Problem{
        {"type"},
        group ? "a router with `paths` starts no actors, so it has no type"
              : "is required"};
  });
}

Binding DefineEntity(EntityConfig* c, Scope scope) {
  EntityOptions& o = c->options;
  Keys keys = DefineType(&c->actor, scope);
  Append(
      keys,
      {{"shards", "How many units move between nodes. The same on every node.",
        Integer(&o.shards, 1, kMaxShards)},
       {"role", "Only nodes with this role host the entities.",
        Text(&o.role, CheckName)},
       {"proxy_only", "This node only routes to them.", Flag(&o.proxy_only)},
       {"passivate_after", "Stops an entity that has been idle for this long.",
        Optional(&o.passivate_after,
                 [](Duration* idle) { return Time(idle, 1ms, kForever); })},
       {"max_entities", "Above this many on a node, the idlest are stopped.",
        Integer(&o.max_entities, 0, kBillion)},
       {"buffer_limit", "Messages that may wait for shards with no home.",
        Integer(&o.buffer_limit, 1, kBillion)},
       {"rebalance_threshold", "Shards move once nodes differ by more.",
        Integer(&o.rebalance_threshold, 1, kMaxShards)},
       {"max_moves", "How many shards move at once.",
        Integer(&o.max_moves, 1, kMaxShards)},
       {"allocation", "A function that places the shards.",
        Text(&c->allocation,
             NameIn(scope.types.allocations, "allocation strategy"))},
       {"shard_function", "A function from an entity's id to its shard.",
        Text(&c->shard_function,
             NameIn(scope.types.shard_functions, "shard function"))}});
  for (const auto& feature : AllFeatures())
    Append(keys, feature->EntityKeys(*c, scope));
  Append(keys, DefineRunning(&c->actor, scope));
  return Section(std::move(keys)).Check([c, scope]() -> Verdict {
    if (c->actor.router || !c->actor.node.empty()) {
      return Problem{.cause = "an entity has neither a router nor a node"};
    }
    const bool hosts = !c->options.proxy_only && !scope.config.seed_only;
    if (!hosts || !c->actor.type.empty()) return {};
    return Problem{{"type"}, "is required, unless proxy_only is true"};
  });
}

absl::Status CheckTopLevelName(const std::string& name) {
  if (absl::StrContains(name, '*'))
    return Invalid("wildcards go under `deployment`");
  if (name != "sharding") return CheckActorName(name);
  return Invalid("this name is taken: entities live under /user/sharding");
}

absl::Status CheckPattern(const std::string& path) {
  if (!absl::StartsWith(path + "/", "/user/sharding/"))
    return CheckDeploymentPath(path);
  return Invalid("entities are configured under `entities`, not by path");
}

}  // namespace

Keys DefineRunning(Deployment* c, Scope scope) {
  const auto dispatcher = [scope](const std::string& name) {
    std::set<std::string> known = {kDefaultDispatcher, kPinned};
    for (const auto& pool : scope.config.dispatchers) known.insert(pool.first);
    if (known.contains(name)) return absl::OkStatus();
    return Invalid(Unknown("dispatcher", name, {known.begin(), known.end()}));
  };
  return {{"dispatcher", "A key under `dispatchers`, or `pinned`.",
           Text(&c->dispatcher, dispatcher)},
          {"mailbox", "Its queue.",
           Optional(&c->mailbox,
                    [scope](MailboxConfig* mailbox) {
                      return DefineMailbox(mailbox, scope);
                    })},
          {"stash_capacity", "The most messages it may stash. 0 is no bound.",
           Optional(&c->stash_capacity, DefineCapacity)},
          {"supervision", "What becomes of it when it fails.",
           Optional(&c->supervision, DefineSupervision)}};
}

Keys DefineType(ActorConfig* c, Scope scope) {
  return {{"type", "The name that the program gave an actor type.",
           Text(&c->type, NameIn(scope.types.actors, "actor type"))},
          {"settings", "The fields of the type's settings message.",
           DefineSettings(c, scope.types)}};
}

absl::Status CheckSettings(const std::string& name,
                           const Types::ActorType& type,
                           const Settings& settings) {
  if (settings == nullptr ||
      (type.new_settings &&
       type.new_settings()->GetReflection() == settings->GetReflection()))
    return {};
  return Invalid(name, " does not take ", settings->GetTypeName());
}

Keys DefineActors(Config& config, const Types& types) {
  const Scope scope{config, types};
  const auto check_pattern = [&config](const std::string& path) {
    const std::string name(absl::StripPrefix(path, "/user/"));
    if (name == path || !config.actors.contains(name))
      return CheckPattern(path);
    return Invalid("this actor is in the file: put these keys under actors.",
                   name);
  };
  return {
      {"dispatchers", "Pools of threads. `default` is the shared one.",
       MapOf(&config.dispatchers, CheckDispatcherName, DefineDispatcher)},
      {"actors", "Actors to start under /user on this node.",
       MapOf(&config.actors, CheckTopLevelName,
             [scope](ActorConfig* c) { return DefineActor(c, scope); })},
      {"deployment", "How actors that code spawns are run, by path.",
       MapOf(&config.deployment, check_pattern,
             [scope](Deployment* c) {
               return Section(DefineDeployment(c, scope));
             })},
      {"entities", "Types of entity, spread over the cluster.",
       MapOf(
           &config.entities,
           [](const std::string& name) { return CheckEntityType(name, {}); },
           [scope](EntityConfig* c) { return DefineEntity(c, scope); })}};
}

}  // namespace troupe::node
