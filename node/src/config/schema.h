// The means to define a configuration once, as a table of keys bound to
// fields. Reading, checking and printing all follow that table.
#ifndef TROUPE_NODE_SRC_CONFIG_SCHEMA_H_
#define TROUPE_NODE_SRC_CONFIG_SCHEMA_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "node/src/config/yaml.h"
#include "node/src/text.h"

namespace troupe::node {

struct Problem {
  KeyPath path;  // From the value that was being read or checked.
  std::string cause;
  bool stray_key = false;  // The last key is unknown, and like none nearby.
};

// Empty if all is well.
using Verdict = std::optional<Problem>;

Verdict ToVerdict(const absl::Status& status);
// Moves a problem in a child to its parent.
Verdict Under(const std::string& key, Verdict verdict);
// A problem unless `yaml` is of that kind. An empty value is an empty map.
Verdict Expect(Yaml::Kind kind, const Yaml& yaml);

struct Key;

// Ties a YAML value to a field, which must outlive the binding.
struct Binding {
  // Adds a rule, which is checked after the earlier ones have passed.
  Binding Check(std::function<Verdict()> rule) &&;
  // Lets a reload change the value, and all that is in it.
  Binding Live() &&;
  // Lets a reload add entries to this map.
  Binding Growing() &&;

  std::string kind;  // For people and tools, as in "duration".
  // Sets the field, refusing only what it cannot hold.
  std::function<Verdict(const Yaml&)> read;
  // Judges the field, whether it was read or set in code.
  std::function<Verdict()> check = [] { return Verdict(); };
  // Gives what `read` would take, or null if the field is unset.
  std::function<Yaml()> print;
  std::vector<Key> keys;  // Of a section. A map has one, named "*".

  // For the reference page and the JSON Schema.
  std::vector<std::string> choices;
  std::string least, most;

  bool live = false;
  bool growing = false;
};

struct Key {
  std::string name;
  std::string doc;
  Binding value;
  bool required = false;
};

using Keys = std::vector<Key>;

inline constexpr bool kRequired = true;

template <class T>
void Append(std::vector<T>& items, std::vector<T> more) {
  for (T& item : more) items.push_back(std::move(item));
}

// Keys are read and checked in the order given here.
Binding Section(std::vector<Key> keys);

// Judges one value.
using TextRule = std::function<absl::Status(const std::string&)>;

// Empty text is unset, and is not put to `rule`.
Binding Text(std::string* field, TextRule rule = nullptr);
// Text that is never printed.
Binding Secret(std::string* field, TextRule rule = nullptr);
// A file or folder. A relative one is made absolute as it is read.
Binding Path(std::string* field, TextRule rule = nullptr);
// `path` from the folder of the file in which `yaml` stands.
std::string Absolute(const Yaml& yaml, const std::string& path);
// One value alone is a list of one, and a variable may hold several with commas
// between. No value may be there twice.
Binding TextList(std::vector<std::string>* field, TextRule rule);
Binding Flag(bool* field);
Binding Number(double* field, double min, double max);
// Where `max` is kForever, that is written "never".
Binding Time(Duration* field, Duration min, Duration max);

// A scalar that `parse` and `format` convert.
template <class T, class Parse, class Format>
Binding Scalar(std::string kind, T* field, Parse parse, Format format) {
  return {.kind = std::move(kind),
          .read = [=](const Yaml& yaml) -> Verdict {
            if (Verdict wrong = Expect(Yaml::Kind::kScalar, yaml)) return wrong;
            const auto value = parse(yaml.text);
            if (value.ok()) *field = static_cast<T>(*value);
            return ToVerdict(value.status());
          },
          .print = [=] { return Yaml::Scalar(format(*field)); }};
}

// A whole number, or with `bytes` a size, that is reached through functions.
Binding Whole(std::function<int64_t()> get, std::function<void(int64_t)> set,
              int64_t min, int64_t max, bool bytes);

template <class T>
Binding Integer(T* field, int64_t min, int64_t max, bool bytes = false) {
  return Whole([field] { return static_cast<int64_t>(*field); },
               [field](int64_t value) { *field = static_cast<T>(value); }, min,
               max, bytes);
}

template <class T>
Binding Size(T* field, int64_t min, int64_t max) {
  return Integer(field, min, max, /*bytes=*/true);
}

// An enum whose values count from zero in the order of `names`. A '-' may be
// written for a '_', and case does not matter.
template <class Enum>
Binding Choice(Enum* field, const std::vector<std::string>& names) {
  Binding binding = Scalar(
      "choice", field,
      [names](const std::string& text) -> absl::StatusOr<size_t> {
        for (size_t i = 0; i < names.size(); ++i) {
          if (absl::EqualsIgnoreCase(names[i],
                                     absl::StrReplaceAll(text, {{"-", "_"}})))
            return i;
        }
        return Invalid(Unknown("value", text, names));
      },
      [names](Enum value) { return names.at(static_cast<size_t>(value)); });
  binding.choices = names;
  return binding;
}

// A value that is unset until its key is there. `define` binds a T*.
template <class T, class Define>
Binding Optional(std::optional<T>* field, Define define) {
  const auto sample = std::make_shared<T>();
  Binding binding = define(sample.get());
  binding.read = [field, define, sample](const Yaml& yaml) {
    return define(&field->emplace()).read(yaml);
  };
  binding.check = [=] { return *field ? define(&**field).check() : Verdict(); };
  binding.print = [=] { return *field ? define(&**field).print() : Yaml(); };
  return binding;
}

// A map whose keys the user chooses. `define` binds a T*.
template <class T, class Define>
Binding MapOf(std::map<std::string, T>* field, TextRule key_rule,
              Define define) {
  const auto sample = std::make_shared<T>();
  return {.kind = "map",
          .read = [field, define, sample](const Yaml& yaml) -> Verdict {
            if (Verdict wrong = Expect(Yaml::Kind::kMap, yaml)) return wrong;
            for (const Yaml& entry : yaml.children) {
              Verdict verdict = define(&(*field)[entry.key]).read(entry);
              if (verdict) return Under(entry.key, std::move(verdict));
            }
            return {};
          },
          .check = [=]() -> Verdict {
            for (auto& [key, value] : *field) {
              Verdict verdict = ToVerdict(key_rule(key));
              if (!verdict) verdict = define(&value).check();
              if (verdict) return Under(key, std::move(verdict));
            }
            return {};
          },
          .print =
              [=] {
                Yaml map{.kind = Yaml::Kind::kMap};
                for (auto& [key, value] : *field) {
                  map.Add(key, define(&value).print());
                }
                return map;
              },
          .keys = {{.name = "*", .value = define(sample.get())}}};
}

// Calls `visit` for each key at any depth, with its path joined by dots.
void ForEachKey(
    const Binding& binding,
    const std::function<void(const std::string& path, const Key&)>& visit);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CONFIG_SCHEMA_H_
