#include "node/src/config/reference.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "node/src/config/definition.h"
#include "node/src/json.h"

namespace troupe::node {
namespace {

constexpr char kPreface[] = R"(# Configuration keys

Every key of a node's file. [Configuration](configuration.md) says how values are written. `NAME` stands for a name that
you choose, and [a reload](configuration.md#reload) can change what is marked *live*.

`troupe reference` prints this page from the definition that the loader uses.
)";

std::string Code(const std::string& text) { return "`" + text + "`"; }

// The section that describes the value or, of a map, each entry. Null if none.
const Binding* SectionOf(const Binding& value) {
  const Binding& inner = value.kind == "map" ? value.keys.front().value : value;
  return inner.kind == "section" ? &inner : nullptr;
}

std::string DefaultOf(const Binding& value) {
  return SectionOf(value) == nullptr ? value.print().text : "";
}

std::string DescribeValue(const Binding& value) {
  if (value.kind == "map" && SectionOf(value) == nullptr) {
    return "map of " + DescribeValue(value.keys.front().value);
  }
  if (!value.least.empty())
    return absl::StrCat(value.kind, ", ", value.least, " to ", value.most);
  if (value.choices.empty()) return value.kind;
  return "`" + absl::StrJoin(value.choices, "`, `") + "`";
}

// Gathers the tables. A section that recurs is described once.
class Tables {
 public:
  void Add(const std::string& path, const Binding& section) {
    const std::string rows = Rows(section);
    auto table = std::ranges::find(tables_, rows, &Table::rows);
    if (table == tables_.end()) table = tables_.insert(table, {.rows = rows});
    table->paths.push_back(path);
    for (const Key& key : section.keys) {
      const Binding* inner = SectionOf(key.value);
      if (inner == nullptr) continue;
      Add(absl::StrCat(path, path.empty() ? "" : ".", key.name,
                       inner == &key.value ? "" : ".NAME"),
          *inner);
    }
  }

  std::string Print() const {
    std::string page;
    for (const auto& [paths, rows] : tables_) {
      absl::StrAppend(&page, "\n## ",
                      paths[0].empty() ? "Top level" : Code(paths[0]), "\n\n");
      if (paths.size() > 1) {
        absl::StrAppend(&page, "Also `",
                        absl::StrJoin(paths.begin() + 1, paths.end(), "`, `"),
                        "`.\n\n");
      }
      absl::StrAppend(
          &page, "| key | value | default | meaning |\n|---|---|---|---|\n",
          rows);
    }
    return page;
  }

 private:
  struct Table {
    std::vector<std::string> paths;
    std::string rows;
  };

  static std::string Rows(const Binding& section) {
    std::string rows;
    for (const Key& key : section.keys) {
      const std::string initial = DefaultOf(key.value);
      absl::StrAppend(&rows, "| ", Code(key.name), " | ",
                      DescribeValue(key.value), " | ",
                      key.required      ? "required"
                      : initial.empty() ? ""
                                        : Code(initial),
                      " | ", absl::StrReplaceAll(key.doc, {{"|", "\\|"}}),
                      key.value.live      ? " *Live.*"
                      : key.value.growing ? " *New entries are live.*"
                                          : "",
                      " |\n");
    }
    return rows;
  }

  std::vector<Table> tables_;
};

// A JSON object, whose values are JSON text.
using Object = std::vector<std::pair<std::string, std::string>>;

std::string PrintObject(const Object& object) {
  std::vector<std::string> lines;
  for (const auto& [name, json] : object) {
    lines.push_back(absl::StrCat(" ", JsonString(name), ": ",
                                 absl::StrReplaceAll(json, {{"\n", "\n "}})));
  }
  return "{\n" + absl::StrJoin(lines, ",\n") + "\n}";
}

// A value of the JSON `types`, where text must match `pattern` or hold a
// variable.
Object Spelt(const std::string& types, const std::string& pattern) {
  return {{"type", types},
          {"pattern", JsonString("^(" + pattern + R"()$|\$\{)")}};
}

Object ScalarSchema(const Binding& value) {
  if (value.kind == "integer" || value.kind == "number") {
    Object schema =
        Spelt(absl::StrCat("[\"", value.kind, "\", \"string\"]"),
              value.kind == "integer" ? "[-+]?[0-9_]+" : "[-+0-9.eE]+");
    if (!value.least.empty())
      Append(schema, {{"minimum", value.least}, {"maximum", value.most}});
    return schema;
  }
  if (value.kind == "boolean") {
    return Spelt(
        R"(["boolean", "string"])",
        "[Tt]rue|TRUE|[Ff]alse|FALSE|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF");
  }
  if (value.kind == "duration") {
    Object schema = Spelt(R"(["string", "integer"])",
                          "never|0|([0-9.]+ *(ns|us|ms|s|m|h|d) *)+");
    Append(schema, {{"minimum", "0"}, {"maximum", "0"}});
    return schema;
  }
  if (value.kind == "size") {
    return Spelt(R"(["string", "integer"])",
                 "[0-9.]+ *([KkMmGgTt](i|i?[Bb])|[Bb])?");
  }
  if (value.choices.empty())
    return {{"type", R"(["string", "number", "boolean"])"}};
  Object schema = Spelt(
      R"("string")",
      absl::StrReplaceAll(absl::StrJoin(value.choices, "|"), {{"_", "[-_]"}}));
  // Editors offer these as completions.
  schema.emplace_back("examples",
                      "[\"" + absl::StrJoin(value.choices, "\", \"") + "\"]");
  return schema;
}

Object Schema(const Binding& value) {
  constexpr char kMapOrEmpty[] = R"(["object", "null"])";
  if (value.kind == "settings") return {{"type", kMapOrEmpty}};
  if (value.kind == "list")
    return {{"type", R"(["array", "string", "number", "null"])"}};
  if (value.kind == "map") {
    return {{"type", kMapOrEmpty},
            {"additionalProperties",
             PrintObject(Schema(value.keys.front().value))}};
  }
  if (value.kind != "section") return ScalarSchema(value);
  Object properties;
  for (const Key& key : value.keys) {
    Object property = {{"description", JsonString(key.doc)}};
    Append(property, Schema(key.value));
    if (const std::string initial = DefaultOf(key.value); !initial.empty()) {
      const bool bare = key.value.kind == "integer" ||
                        key.value.kind == "number" ||
                        key.value.kind == "boolean";
      property.emplace_back("default", bare ? initial : JsonString(initial));
    }
    properties.emplace_back(key.name, PrintObject(property));
  }
  return {{"type", kMapOrEmpty},
          {"additionalProperties", "false"},
          {"properties", PrintObject(properties)}};
}

}  // namespace

std::string ReferencePage() {
  Config config;
  const Types types;
  Tables tables;
  tables.Add("", DefineConfig(config, types));
  return kPreface + tables.Print();
}

std::string JsonSchema() {
  Config config;
  const Types types;
  Object schema = {{"$schema", R"("http://json-schema.org/draft-07/schema#")"},
                   {"title", R"("A Troupe node's configuration")"},
                   {"patternProperties", R"({"^x-": {}})"}};
  Append(schema, Schema(DefineConfig(config, types)));
  return PrintObject(schema) + "\n";
}

}  // namespace troupe::node
