// Every key of a node's YAML file.
#ifndef TROUPE_NODE_SRC_CONFIG_DEFINITION_H_
#define TROUPE_NODE_SRC_CONFIG_DEFINITION_H_

#include "node/src/config/schema.h"
#include "troupe/node/config.h"

namespace troupe::node {

inline constexpr char kDefaultDispatcher[] = "default";
inline constexpr int64_t kBillion = 1'000'000'000;
inline constexpr Duration kMaxAskTimeout = std::chrono::hours(1);

// What names in the file can refer to.
struct Scope {
  const Config& config;
  const Types& types;
};

// Both arguments must outlive the result.
Binding DefineConfig(Config& config, const Types& types);

// `dispatchers`, `actors` and `deployment`.
Keys DefineActors(Config& config, const Types& types);

// `entities` and `singletons`.
Keys DefineSharded(Config& config, const Types& types);

// `type` and `settings`.
Keys DefineType(ActorConfig* actor, Scope scope);
// `dispatcher`, `mailbox`, `stash_capacity` and `supervision`.
Keys DefineRunning(Deployment* deployment, Scope scope);

// For an error of the form "FIELD: cause", where dots nest the field.
Verdict ByField(const absl::Status& error);

// Letters, digits, '-', '_' and '.', as for a role.
absl::Status CheckName(const std::string& name);
absl::Status CheckAddress(const std::string& address);

// For the address of a peer: on loopback, unless `config` has TLS or is
// insecure.
TextRule Dialable(const Config& config);

// Whether `settings`, which may be null, suit the type with that name.
absl::Status CheckSettings(const std::string& name,
                           const Types::ActorType& type,
                           const Settings& settings);

template <class Map>
std::vector<std::string> NamesIn(const Map& map) {
  std::vector<std::string> names;
  for (const auto& entry : map) names.push_back(entry.first);
  return names;
}

// For a key of `map`, which must outlive the rule.
template <class Map>
TextRule NameIn(const Map& map, const char* what) {
  return [&map, what](const std::string& name) {
    return map.contains(name) ? absl::OkStatus()
                              : Invalid(Unknown(what, name, NamesIn(map)));
  };
}

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CONFIG_DEFINITION_H_
