#include "node/src/config/changes.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "node/src/config/definition.h"

namespace troupe::node {
namespace {

using Kind = Yaml::Kind;

// Each key of either value, with its child in both. A missing one is null.
std::map<std::string, std::pair<Yaml, Yaml>> Pair(const Yaml& before,
                                                  const Yaml& after) {
  std::map<std::string, std::pair<Yaml, Yaml>> pairs;
  for (const Yaml& child : before.children) pairs[child.key].first = child;
  for (const Yaml& child : after.children) pairs[child.key].second = child;
  return pairs;
}

bool Same(const Yaml& before, const Yaml& after) {
  return before.kind == after.kind && before.text == after.text &&
         before.secret == after.secret &&
         std::ranges::all_of(Pair(before, after), [](const auto& pair) {
           return Same(pair.second.first, pair.second.second);
         });
}

std::string Show(const Yaml& value) {
  if (value.kind == Kind::kNull) return "unset";
  if (value.kind == Kind::kScalar) return value.text;
  std::vector<std::string> items;
  for (const Yaml& child : value.children) items.push_back(Show(child));
  return absl::StrCat("[", absl::StrJoin(items, ", "), "]");
}

// This goes to the log, so it says nothing of a secret, nor of a map such as an
// actor's settings, which may hold one.
std::string FromTo(const Yaml& before, const Yaml& after) {
  if (before.kind == Kind::kMap || after.kind == Kind::kMap ||
      Show(before) == Show(after))
    return "";
  return absl::StrCat(" from ", Show(before), " to ", Show(after));
}

// Walks two printed configurations along their definition.
class Comparison {
 public:
  absl::Status Compare(const Binding& binding, const Yaml& before,
                       const Yaml& after) {
    if (Same(before, after)) return {};
    if (binding.live) return Accept("changed" + FromTo(before, after));
    if (before.kind != Kind::kMap || after.kind != Kind::kMap ||
        binding.keys.empty()) {
      return Refuse("cannot change" + FromTo(before, after));
    }
    for (const auto& [name, pair] : Pair(before, after)) {
      path_.push_back(name);
      const absl::Status status =
          binding.kind == "map"
              ? CompareEntry(binding, pair.first, pair.second)
              : Compare(
                    std::ranges::find(binding.keys, name, &Key::name)->value,
                    pair.first, pair.second);
      if (!status.ok()) return status;
      path_.pop_back();
    }
    return {};
  }

  std::vector<std::string> TakeChanges() { return std::move(changes_); }

 private:
  absl::Status CompareEntry(const Binding& map, const Yaml& before,
                            const Yaml& after) {
    if (after.kind == Kind::kNull) return Refuse("cannot be removed");
    if (before.kind != Kind::kNull)
      return Compare(map.keys.front().value, before, after);
    return map.growing ? Accept("added") : Refuse("cannot be added");
  }

  absl::Status Accept(const std::string& what) {
    changes_.push_back(
        Printable(absl::StrCat(absl::StrJoin(path_, "."), ": ", what)));
    return {};
  }

  absl::Status Refuse(const std::string& what) const {
    return ConfigError("", path_, what + " without a restart");
  }

  KeyPath path_;
  std::vector<std::string> changes_;
};

// A new pattern would pass by the actors that run already, so it has to lie
// below one that is new too.
absl::Status CheckNewPatterns(const Config& running, const Config& next) {
  for (const auto& [pattern, deployment] : next.deployment) {
    const std::vector<std::string> names = absl::StrSplit(pattern, '/');
    const std::string& top = names[2];
    if (running.deployment.contains(pattern) ||
        (next.actors.contains(top) && !running.actors.contains(top)))
      continue;
    return ConfigError("", {"deployment", pattern},
                       "cannot be added without a restart, except below an "
                       "entry of `actors` that is added with it");
  }
  return {};
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ListChanges(Config running,
                                                     Config next,
                                                     const Types& types) {
  const Binding definition = DefineConfig(next, types);
  Comparison comparison;
  absl::Status status = comparison.Compare(
      definition, DefineConfig(running, types).print(), definition.print());
  status.Update(CheckNewPatterns(running, next));
  if (!status.ok()) return status;
  return comparison.TakeChanges();
}

}  // namespace troupe::node
