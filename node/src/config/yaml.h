// YAML as a plain tree, with aliases expanded and merge keys applied.
#ifndef TROUPE_NODE_SRC_CONFIG_YAML_H_
#define TROUPE_NODE_SRC_CONFIG_YAML_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace troupe::node {

inline constexpr size_t kMaxYamlBytes = 1 << 20;
inline constexpr size_t kMaxYamlDepth = 32;
// Both count every use of an alias in full.
inline constexpr size_t kMaxYamlValues = 100'000;
inline constexpr size_t kMaxYamlExpandedBytes = 4 << 20;

inline constexpr char kCommandLine[] = "--set";

// Keys from the root down. The key of a list's first item is "[0]".
using KeyPath = std::vector<std::string>;

struct Yaml {
  enum class Kind { kNull, kScalar, kList, kMap };

  static Yaml Scalar(std::string text);

  // Null if there is no such child.
  const Yaml* Find(absl::string_view child_key) const;
  // Adds a child to a map, or to a list, which makes the key itself.
  void Add(std::string child_key, Yaml child);

  Kind kind = Kind::kNull;
  std::string text;  // Of a scalar. What it means is up to its reader.
  std::vector<Yaml> children;
  std::string key;        // In its parent.
  std::string where;      // "FILE:LINE" of its key, or kCommandLine.
  std::string folder;     // Where a relative path in it starts.
  bool expanded = false;  // Its text came from a variable.
  std::string secret;  // The true value, where `text` hides it. Never printed.
};

// The one form of every error in a configuration: "WHERE: KEY: cause". Parts
// that are empty are left out.
absl::Status ConfigError(absl::string_view where, const KeyPath& path,
                         absl::string_view cause);

// Reads one document. Refuses duplicate keys and what is past the limits.
absl::StatusOr<Yaml> ParseYaml(const std::string& text, absl::string_view file);

// Applies "KEY.KEY=VALUE". A value in brackets, braces or quotes is YAML; any
// other is taken as it is. "\." is a dot within a key.
absl::Status Override(Yaml& root, absl::string_view assignment);

// Lays `layer` over `base`. Maps are merged, an empty value over a map leaves
// it as it is, and anything else replaces what was there.
void Overlay(Yaml& base, Yaml layer);

std::string PrintYaml(const Yaml& root);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CONFIG_YAML_H_
