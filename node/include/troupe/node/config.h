// What a node runs. docs/configuration-keys.md describes each key.
#ifndef TROUPE_NODE_CONFIG_H_
#define TROUPE_NODE_CONFIG_H_

#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "troupe/cluster/options.h"
#include "troupe/core/system_options.h"
#include "troupe/node/sections.h"
#include "troupe/node/types.h"
#include "troupe/remote/remote.h"
#include "troupe/sharding/options.h"

namespace troupe {

struct MailboxConfig {
  std::optional<size_t> capacity;  // 0 is no bound.
  std::string priority;            // A name in Types.
};

struct SupervisionConfig {
  // For what a handler throws. StartError, KilledError and DeathPactError are
  // treated as by default.
  Directive on_failure = Directive::kRestart;
  bool restart_on_stop = false;
  Supervision rules;  // Its `decide` is used only with kRestart.
};

struct RouterConfig : Sections {
  RouterOptions options;
  std::string hash_key;  // A name in Types.
};

// How an actor runs. What is set here wins over what its Props say.
struct Deployment {
  std::string dispatcher;
  std::optional<MailboxConfig> mailbox;
  std::optional<size_t> stash_capacity;
  std::optional<SupervisionConfig> supervision;
  // These two are not for entities.
  std::optional<RouterConfig> router;
  std::string node;  // HOST:PORT of the node to run it on.
};

struct ActorConfig : Deployment {
  std::string type;   // A name in Types. A group router has none.
  Settings settings;  // Null for the defaults.
};

struct EntityConfig : Sections {
  ActorConfig actor;  // Needs no type if `options.proxy_only`.
  EntityOptions options;
  // Names in Types, which win over the functions in `options`.
  std::string allocation;
  std::string shard_function;
};

struct SingletonConfig {
  ActorConfig actor;  // Needs no type if `options.proxy_only`.
  SingletonOptions options;
};

struct GatewayConfig {
  Duration ask_timeout = kDefaultAskTimeout;
  size_t max_calls = 10'000;
  size_t max_body = 4 << 20;
  size_t max_connections = 1000;
  Duration idle_timeout = std::chrono::seconds(60);
};

struct Config : Sections {
  // What peers know the node by.
  const std::string& address() const {
    return advertise.empty() ? listen : advertise;
  }

  std::string name;  // The cluster's.

  std::string listen = "127.0.0.1:2551";
  std::string advertise;  // Empty means `listen`.
  std::string http;       // Empty for no HTTP gateway.
  bool insecure = false;
  bool seed_only = false;
  size_t memory_budget = 0;
  Duration shutdown_timeout = std::chrono::seconds(25);
  Duration drain = Duration(0);
  LogLevel log_level = LogLevel::kInfo;

  // Also holds the node's data_dir, roles, zone and version.
  ClusterOptions cluster;
  RemoteOptions remote;  // Its `advertise` is not used.
  GatewayConfig gateway;

  // "default" is the shared pool.
  std::map<std::string, DispatcherOptions> dispatchers = {{"default", {}}};
  std::map<std::string, ActorConfig> actors;     // By name under /user.
  std::map<std::string, Deployment> deployment;  // By path, with wildcards.
  std::map<std::string, EntityConfig> entities;
  std::map<std::string, SingletonConfig> singletons;
};

// Reads and checks a YAML file, after applying each "KEY=VALUE" of `overrides`.
// The error is one line: "FILE:LINE: KEY: cause".
absl::StatusOr<Config> LoadConfig(
    const std::string& file, const Types& types,
    const std::vector<std::string>& overrides = {});

// The same for several files. Maps are merged, and any other value of a later
// file replaces that of an earlier one.
absl::StatusOr<Config> LoadLayers(
    const std::vector<std::string>& files, const Types& types,
    const std::vector<std::string>& overrides = {});

// The same checks for a Config made in code. The error is "KEY: cause".
absl::Status CheckConfig(const Config& config, const Types& types);

// Every setting, defaults included, as YAML that LoadConfig takes.
std::string PrintConfig(const Config& config, const Types& types);

}  // namespace troupe

#endif  // TROUPE_NODE_CONFIG_H_
