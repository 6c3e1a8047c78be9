#include "node/src/config/yaml.h"

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "node/src/text.h"
#include "yaml-cpp/emitter.h"
#include "yaml-cpp/eventhandler.h"
#include "yaml-cpp/exceptions.h"
#include "yaml-cpp/parser.h"

namespace troupe::node {
namespace {

using Kind = Yaml::Kind;

// Stand in for the braces of a variable while the parser runs, so that it needs
// no quotes in `{shards: ${SHARDS}}`. Unicode keeps these two for such uses.
constexpr char kOpenMask[] = "\uFDD0";
constexpr char kCloseMask[] = "\uFDD1";

std::string MaskVariables(const std::string& text) {
  std::string masked;
  int open = 0;
  for (const char c : text) {
    if (c == '{' && masked.ends_with('$')) {
      masked += kOpenMask;
      ++open;
    } else if (c == '}' && open > 0) {
      masked += kCloseMask;
      --open;
    } else {
      masked += c;
      if (c == '\n' || c == '"' || c == '\'') open = 0;
    }
  }
  return masked;
}

std::string Unmask(const std::string& text) {
  return absl::StrReplaceAll(text, {{kOpenMask, "{"}, {kCloseMask, "}"}});
}

// Builds the tree from the parser's events, which is the only way to see
// duplicate keys and to bound aliases. Throws an absl::Status to end the parse.
class TreeBuilder : public YAML::EventHandler {
 public:
  // Errors name keys below `base`.
  TreeBuilder(absl::string_view file, KeyPath base)
      : file_(file), base_(std::move(base)) {}

  Yaml TakeRoot() { return std::move(root_); }

  absl::Status Error(const YAML::Mark& mark, absl::string_view cause) const {
    KeyPath path = base_;
    for (const Open& open : open_) {
      if (open.key) path.push_back(*open.key);
    }
    return ConfigError(Where(mark), path, cause);
  }

 private:
  // A map or a list whose end is still to come.
  struct Open {
    Yaml value;
    YAML::anchor_t anchor;
    std::optional<std::string> key;  // Whose value is being read.
    std::string key_where;
    std::map<std::string, std::string> seen;  // Keys, and where they were.
    std::vector<Yaml> merges;
  };

  void OnDocumentStart(const YAML::Mark& mark) override {
    anchors_.clear();
    Charge(mark, Yaml());
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Finish(mark, Begin(mark, Kind::kNull, ""), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag,
                YAML::anchor_t anchor, const std::string& masked) override {
    const std::string text = Unmask(masked);
    if (!IsUtf8(text)) throw Error(mark, Quote(text) + " is not UTF-8 text");
    if (absl::StrContains(text, '\0'))
      throw Error(mark, Quote(text) + " holds a NUL character");
    Finish(mark, Begin(mark, Kind::kScalar, tag, text), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw Error(mark, "an alias contains itself");
    Charge(mark, found->second, open_.size());
    Finish(mark, found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag,
                       YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open_.push_back({Begin(mark, Kind::kList, tag), anchor});
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag,
                  YAML::anchor_t anchor, YAML::EmitterStyle::value) override {
    open_.push_back({Begin(mark, Kind::kMap, tag), anchor});
  }

  void OnSequenceEnd() override { OnMapEnd(); }

  void OnMapEnd() override {
    Open open = std::move(open_.back());
    open_.pop_back();
    // The map's own keys win, then those of earlier merges.
    for (Yaml& merge : open.merges) {
      for (Yaml& child : merge.children) {
        if (open.seen.emplace(child.key, child.where).second) {
          open.value.children.push_back(std::move(child));
        }
      }
    }
    Finish(last_, std::move(open.value), open.anchor);
  }

  Yaml Begin(const YAML::Mark& mark, Kind kind, const std::string& tag,
             const std::string& text = "") {
    last_ = mark;
    if (tag.size() > 1 && !absl::StartsWith(tag, "tag:yaml.org,2002:")) {
      throw Error(mark, absl::StrCat("the tag ", Quote(tag),
                                     " means nothing here; quote a value that "
                                     "starts with '!'"));
    }
    Yaml value{.kind = kind, .text = text, .where = Where(mark)};
    Charge(mark, value, open_.size());
    return value;
  }

  // Counts a value that is about to be made or copied against the limits.
  void Charge(const YAML::Mark& mark, const Yaml& value, size_t depth = 0) {
    if (base_.size() + depth > kMaxYamlDepth) {
      throw Error(mark,
                  absl::StrCat("nested more than ", kMaxYamlDepth, " deep"));
    }
    bytes_ += value.key.size() + value.text.size();
    if (++values_ > kMaxYamlValues || bytes_ > kMaxYamlExpandedBytes) {
      throw Error(mark,
                  absl::StrCat("more than ", kMaxYamlValues, " values or ",
                               FormatSize(kMaxYamlExpandedBytes),
                               ", counting each use of an alias"));
    }
    for (const Yaml& child : value.children) Charge(mark, child, depth + 1);
  }

  void Finish(const YAML::Mark& mark, Yaml value, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = value;
    if (open_.empty()) return FinishDocument(std::move(value));
    Open& parent = open_.back();
    if (parent.value.kind == Kind::kList) {
      parent.value.Add("", std::move(value));
    } else if (!parent.key) {
      FinishKey(mark, parent, std::move(value));
    } else {
      if (*parent.key == "<<") {
        FinishMerge(mark, parent, std::move(value));
      } else {
        value.where = parent.key_where;
        parent.value.Add(*parent.key, std::move(value));
      }
      parent.key.reset();
    }
  }

  void FinishDocument(Yaml value) {
    if (value.kind == Kind::kNull) return;
    if (root_.kind != Kind::kNull) {
      throw ConfigError(value.where, base_,
                        "a second YAML document; a file holds only one");
    }
    root_ = std::move(value);
  }

  void FinishKey(const YAML::Mark& mark, Open& map, Yaml key) const {
    if (key.kind != Kind::kScalar) {
      throw Error(mark,
                  "a key must be plain text; quote a value that starts with a "
                  "bracket, as in \"[::1]:2551\"");
    }
    map.key = std::move(key.text);
    map.key_where = Where(mark);
    const auto [first, fresh] = map.seen.emplace(*map.key, map.key_where);
    if (!fresh) {
      throw Error(
          mark, absl::StrCat("duplicate key; the first is at ", first->second));
    }
  }

  void FinishMerge(const YAML::Mark& mark, Open& map, Yaml value) const {
    if (value.kind == Kind::kList) {
      map.merges = std::move(value.children);
    } else {
      map.merges.push_back(std::move(value));
    }
    for (const Yaml& merge : map.merges) {
      if (merge.kind != Kind::kMap) {
        throw Error(mark, "only a map or a list of maps can be merged");
      }
    }
  }

  std::string Where(const YAML::Mark& mark) const {
    if (!base_.empty()) return file_;
    return absl::StrCat(file_, ":", (mark.is_null() ? last_ : mark).line + 1);
  }

  const std::string file_;
  const KeyPath base_;
  Yaml root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Yaml> anchors_;
  YAML::Mark last_;
  size_t values_ = 0;
  size_t bytes_ = 0;
};

// What the parser's words leave out about the commonest slips.
absl::string_view Hint(const std::string& text, const YAML::Mark& mark) {
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (number++ != mark.line) continue;
    if (absl::StrContains(line, '\t')) return "; indent with spaces, not tabs";
    if (absl::StartsWith(line, "```")) return "; remove the Markdown fence";
    if (absl::StrContains(line, "]:")) {
      return "; quote an IPv6 address, as in \"[::1]:2551\"";
    }
    if (absl::StrContains(line, '*')) {
      return "; quote text that starts with '*'";
    }
  }
  if (absl::StartsWith(text, "//") || absl::StrContains(text, "\n//"))
    return "; a comment starts with #, not //";
  return absl::StrContains(text, "\u00a0")
             ? "; the file has no-break spaces, which YAML takes for text"
             : "";
}

// Makes up for what the parser lacks. UTF-16 and UTF-32 stay as they are.
std::string Prepare(const std::string& text) {
  if (absl::StrContains(text, '\0')) return text;
  return MaskVariables(
      absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}}));
}

absl::StatusOr<Yaml> Parse(const std::string& text, absl::string_view file,
                           const KeyPath& base) {
  if (text.size() > kMaxYamlBytes) {
    return ConfigError(file, base,
                       absl::StrCat("larger than ", FormatSize(kMaxYamlBytes)));
  }
  const std::string prepared = Prepare(text);
  TreeBuilder builder(file, base);
  try {
    std::istringstream stream(prepared);
    YAML::Parser parser(stream);
    // The parser finds empty documents for ever at a stray comma.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == 8) {
        throw YAML::ParserException(YAML::Mark::null_mark(), "stray text");
      }
    }
  } catch (const absl::Status& refusal) {
    return refusal;
  } catch (const YAML::Exception& error) {
    return builder.Error(error.mark,
                         absl::StrCat("not valid YAML: ", Printable(error.msg),
                                      Hint(prepared, error.mark)));
  }
  return builder.TakeRoot();
}

KeyPath SplitKeys(absl::string_view keys) {
  KeyPath path(1);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i] == '.') {
      path.emplace_back();
    } else {
      if (keys.substr(i, 2) == "\\.") ++i;
      path.back() += keys[i];
    }
  }
  return path;
}

bool IsEnclosed(absl::string_view text) {
  if (text.size() < 2) return false;
  const std::string ends = {text.front(), text.back()};
  return ends == "[]" || ends == "{}" || ends == "\"\"" || ends == "''";
}

void Emit(const Yaml& value, YAML::Emitter& out) {
  switch (value.kind) {
    case Kind::kNull:
      out << YAML::Null;
      return;
    case Kind::kScalar:
      // The emitter would leave a carriage return bare, and so lose it.
      if (Printable(value.text) != value.text) out << YAML::DoubleQuoted;
      out << absl::StrReplaceAll(value.text, {{"${", "$${"}});
      return;
    case Kind::kList:
      out << YAML::Flow << YAML::BeginSeq;
      for (const Yaml& child : value.children) Emit(child, out);
      out << YAML::EndSeq;
      return;
    case Kind::kMap:
      if (value.children.empty()) out << YAML::Flow;
      out << YAML::BeginMap;
      for (const Yaml& child : value.children) Emit(child, out << child.key);
      out << YAML::EndMap;
  }
}

}  // namespace

Yaml Yaml::Scalar(std::string text) {
  return {.kind = Kind::kScalar, .text = std::move(text)};
}

const Yaml* Yaml::Find(absl::string_view child_key) const {
  for (const Yaml& child : children) {
    if (child.key == child_key) return &child;
  }
  return nullptr;
}

void Yaml::Add(std::string child_key, Yaml child) {
  child.key = kind == Kind::kList ? absl::StrCat("[", children.size(), "]")
                                  : std::move(child_key);
  children.push_back(std::move(child));
}

absl::Status ConfigError(absl::string_view where, const KeyPath& path,
                         absl::string_view cause) {
  std::string keys;
  for (const absl::string_view key : path) {
    const bool joined = keys.empty() || absl::StartsWith(key, "[");
    absl::StrAppend(&keys, joined ? "" : ".", key.substr(0, 200));
  }
  return Invalid(Printable(absl::StrCat(where, where.empty() ? "" : ": ", keys,
                                        keys.empty() ? "" : ": ", cause)));
}

absl::StatusOr<Yaml> ParseYaml(const std::string& text,
                               absl::string_view file) {
  absl::StatusOr<Yaml> root = Parse(text, file, {});
  if (root.ok() && root->where.empty()) root->where = absl::StrCat(file, ":1");
  return root;
}

absl::Status Override(Yaml& root, absl::string_view assignment) {
  const size_t equals = assignment.find('=');
  const KeyPath path = SplitKeys(assignment.substr(0, equals));
  if (equals == assignment.npos || path.size() > kMaxYamlDepth ||
      std::count(path.begin(), path.end(), "") > 0 || !IsUtf8(assignment)) {
    return ConfigError(kCommandLine, {},
                       absl::StrCat(Quote(assignment),
                                    " is not KEY=VALUE, as in "
                                    "node.listen=127.0.0.1:2552"));
  }
  const std::string text(assignment.substr(equals + 1));
  absl::StatusOr<Yaml> value = text.empty() ? Yaml() : Yaml::Scalar(text);
  if (IsEnclosed(text)) value = Parse(text, kCommandLine, path);
  if (!value.ok()) return value.status();

  Yaml* place = &root;
  for (const std::string& key : path) {
    if (place->kind == Kind::kNull) place->kind = Kind::kMap;
    if (place->kind != Kind::kMap) {
      return ConfigError(kCommandLine, path,
                         absl::StrCat(Quote(place->key), " has no keys"));
    }
    if (place->Find(key) == nullptr) place->Add(key, {.where = kCommandLine});
    place = const_cast<Yaml*>(place->Find(key));
  }
  value->key = path.back();
  value->where = kCommandLine;
  *place = *std::move(value);
  return absl::OkStatus();
}

void Overlay(Yaml& base, Yaml layer) {
  if (base.kind == Kind::kMap && layer.kind == Kind::kNull) return;
  if (base.kind != Kind::kMap || layer.kind != Kind::kMap) {
    base = std::move(layer);
    return;
  }
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < base.children.size(); ++i)
    places[base.children[i].key] = i;
  for (Yaml& child : layer.children) {
    const auto place = places.find(child.key);
    if (place == places.end()) {
      base.children.push_back(std::move(child));
    } else {
      Overlay(base.children[place->second], std::move(child));
    }
  }
}

std::string PrintYaml(const Yaml& root) {
  YAML::Emitter out;
  Emit(root, out);
  return absl::StrCat(out.c_str(), "\n");
}

}  // namespace troupe::node
