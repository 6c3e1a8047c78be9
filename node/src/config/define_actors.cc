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
  return Section(
             {{"parallelism_min", "The fewest threads.",
               Integer(&c->parallelism_min, 1, 4096)},
              {"parallelism_factor",
               "Threads for each core, rounded up. A container's CPU limit is "
               "respected.",
               Number(&c->parallelism_factor, 0, 4096)},
              {"parallelism_max", "The most threads.",
               Integer(&c->parallelism_max, 1, 4096)},
              {"throughput",
               "Messages that an actor handles before others get its thread.",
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
  return Section({{"capacity",
                   "A message that finds this many waiting becomes a dead "
                   "letter. By default, or with 0, there is no bound.",
                   Optional(&c->capacity, DefineCapacity)},
                  {"priority",
                   "A name given to `Types::AddPriority`. By default, the "
                   "order of arrival.",
                   Text(&c->priority,
                        NameIn(scope.types.priorities, "priority function"))}});
}

Binding DefineBackoff(Backoff* c) {
  return Section({{"min", "The first wait.", Time(&c->min, 1ms, 24h)},
                  {"max", "The wait doubles each time, up to this.",
                   Time(&c->max, 1ms, 24h)},
                  {"jitter", "The share that is added at random.",
                   Number(&c->jitter, 0, 1)}})
      .Check(Ordered("min", &c->min, "max", &c->max));
}

Binding DefineSupervision(SupervisionConfig* c) {
  return Section(
      {{"on_failure",
        "What follows when a handler throws. A failed start, `Kill` and an "
        "unhandled `Terminated` stop the actor.",
        Choice(&c->on_failure, {"resume", "restart", "stop", "escalate"})},
       {"all_for_one", "A restart or stop applies to the siblings too.",
        Flag(&c->rules.all_for_one)},
       {"max_restarts",
        "One restart more than this stops the actor. By default there is no "
        "limit.",
        Optional(&c->rules.max_restarts,
                 [](int* count) { return Integer(count, 0, kBillion); })},
       {"within",
        "When the count of restarts begins again, from the first failure.",
        Time(&c->rules.within, 1ms, kForever)},
       {"backoff",
        "Waits longer before each restart. A failed start is then retried too.",
        Optional(&c->rules.backoff, DefineBackoff)},
       {"restart_on_stop", "Restarts an actor that stops itself.",
        Flag(&c->restart_on_stop)}});
}

Binding DefineResizer(Resizer* c) {
  return Section(
      {{"min", "The fewest routees.", Integer(&c->min, 1, kMostRoutees).Live()},
       {"max", "The most routees.", Integer(&c->max, 1, kMostRoutees).Live()},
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

Binding DefineRouter(RouterConfig* config, Scope scope) {
  RouterOptions* c = &config->options;
  Keys keys = {
      {"strategy",
       "Which routees get a message. `none` turns off a router that the code "
       "set.",
       Choice(&c->strategy, {"round_robin", "random", "broadcast",
                             "smallest_mailbox", "balancing", "consistent_hash",
                             "scatter_gather", "tail_chopping", "none"})},
      {"pool", "Makes it a pool of this many children.",
       Integer(&c->pool, 0, kMostRoutees).Live()},
      {"resizer", "Makes it a pool whose size follows its load.",
       Optional(&c->resizer, DefineResizer)},
      {"nodes",
       "The addresses of the nodes that get the pool's routees in turn. By "
       "default, this one.",
       TextList(&c->nodes, Dialable(scope.config))},
      {"paths", "Makes it a group that sends to these paths or URIs.",
       TextList(&c->paths,
                [](const std::string&) { return absl::OkStatus(); })},
      {"hash_key",
       "For `consistent_hash`: a name given to `Types::AddHashKey`. By "
       "default, the message's own key.",
       Text(&config->hash_key,
            NameIn(scope.types.hash_keys, "hash-key function"))},
      {"virtual_nodes",
       "For `consistent_hash`: points on the ring for each routee.",
       Integer(&c->virtual_nodes, 1, 1000)},
      {"within",
       "For `scatter_gather` and `tail_chopping`: how long to wait for the "
       "first reply.",
       Time(&c->within, 1ms, 24h)},
      {"interval",
       "For `tail_chopping`: the wait before one more routee is asked.",
       Time(&c->interval, 1ms, 24h)}};
  for (const auto& feature : AllFeatures())
    Append(keys, feature->RouterKeys(*config, scope));
  return Section(std::move(keys)).Check([c] {
    return ByField(CheckRouterOptions(*c));
  });
}

// The keys for an actor that is not an entity.
Keys DefineDeployment(Deployment* c, Scope scope) {
  Keys keys = DefineRunning(c, scope);
  Append(keys, {{"router", "Makes it a pool or a group.",
                 Optional(&c->router,
                          [scope](RouterConfig* router) {
                            return DefineRouter(router, scope);
                          })},
                {"node",
                 "The address of another node to run it on, still supervised "
                 "by its parent. Both programs need its type; in code, spawn "
                 "it from `Node::PropsOf`.",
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
  return {{"dispatcher",
           "A key under `dispatchers`, or `pinned` for a thread of its own.",
           Text(&c->dispatcher, dispatcher)},
          {"mailbox", "Its queue.",
           Optional(&c->mailbox,
                    [scope](MailboxConfig* mailbox) {
                      return DefineMailbox(mailbox, scope);
                    })},
          {"stash_capacity", "The most messages it may stash. 0 is no bound.",
           Optional(&c->stash_capacity, DefineCapacity)},
          {"supervision",
           "What becomes of it when it fails. By default, its parent's rules.",
           Optional(&c->supervision, DefineSupervision)}};
}

// The usual cause of a type from an unknown package is that the file is meant
// for another daemon.
TextRule ActorTypeIn(const Types& types) {
  return [&types,
          known = NameIn(types.actors, "actor type")](const std::string& name) {
    const std::string package = name.substr(0, name.rfind('.') + 1);
    const auto next = types.actors.lower_bound(package);
    if (package.empty() ||
        (next != types.actors.end() && next->first.starts_with(package)))
      return known(name);
    return Invalid("unknown actor type ", Quote(name),
                   "; run the daemon whose main adds it, or ",
                   Suggest("", NamesIn(types.actors)));
  };
}

Keys DefineType(ActorConfig* c, Scope scope) {
  return {
      {"type", "The name that the program gave the class in `troupe::Types`.",
       Text(&c->type, ActorTypeIn(scope.types))},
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
  return {{"dispatchers", "Pools of threads. `default` is the shared one.",
           MapOf(&config.dispatchers, CheckDispatcherName, DefineDispatcher)},
          {"actors", "Actors to start as `/user/NAME` on this node.",
           MapOf(&config.actors, CheckTopLevelName,
                 [scope](ActorConfig* c) { return DefineActor(c, scope); })
               .Growing()},
          {"deployment", "How actors that code spawns are run, by path.",
           MapOf(&config.deployment, check_pattern, [scope](Deployment* c) {
             return Section(DefineDeployment(c, scope));
           }).Growing()}};
}

}  // namespace troupe::node
