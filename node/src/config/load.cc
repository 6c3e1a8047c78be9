#include "node/src/config/load.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "node/src/config/definition.h"
#include "node/src/config/variables.h"

namespace troupe {
namespace node {
namespace {

// Reads one byte past the limit, so that the parser can refuse it.
absl::StatusOr<std::string> ReadText(const std::string& file) {
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(
      std::fopen(file.c_str(), "rbe"), std::fclose);
  std::string text(kMaxYamlBytes + 1, '\0');
  if (stream) text.resize(std::fread(text.data(), 1, text.size(), &*stream));
  if (stream && !std::ferror(&*stream)) return text;
  return ConfigError(file, {},
                     absl::StrCat("cannot be read: ", std::strerror(errno)));
}

// Where the key is, or else the nearest one that encloses it.
const std::string& Where(const Yaml& root, const KeyPath& path) {
  const Yaml* yaml = &root;
  for (const std::string& key : path) {
    const Yaml* child = yaml->Find(key);
    if (child == nullptr) break;
    yaml = child;
  }
  return yaml->where;
}

// A key that is right but at the wrong depth gets told its place.
std::string Explain(const Problem& problem, const Binding& definition) {
  if (!problem.stray_key) return problem.cause;
  std::vector<std::string> places;
  ForEachKey(definition, [&](const std::string& path, const Key&) {
    const std::string& stray = problem.path.back();
    if (path == stray || absl::EndsWith(path, "." + stray)) {
      places.push_back(path);
    }
  });
  if (places.empty()) return problem.cause;
  return absl::StrCat("unknown key here; check its nesting: it belongs at ",
                      absl::StrJoin(places, " or "));
}

// Gives `folder` to every value that has none yet.
void SetFolder(Yaml& yaml, const std::string& folder) {
  if (yaml.folder.empty()) yaml.folder = folder;
  for (Yaml& child : yaml.children) SetFolder(child, folder);
}

absl::StatusOr<Yaml> ReadLayer(const std::string& file) {
  const absl::StatusOr<std::string> text = ReadText(file);
  if (!text.ok()) return text.status();
  absl::StatusOr<Yaml> yaml = ParseYaml(*text, file);
  if (!yaml.ok()) return yaml;
  // As in Compose files, these only hold anchors.
  std::erase_if(yaml->children, [](const Yaml& child) {
    return absl::StartsWith(child.key, "x-");
  });
  std::error_code error;
  SetFolder(*yaml, std::filesystem::absolute(file, error).parent_path());
  if (error) return ConfigError(file, {}, error.message());
  return yaml;
}

absl::StatusOr<Yaml> ReadLayers(const std::vector<std::string>& files,
                                const std::vector<std::string>& overrides) {
  if (files.empty()) return Invalid("no configuration file was named");
  absl::StatusOr<Yaml> yaml = ReadLayer(files.front());
  if (!yaml.ok()) return yaml;
  for (size_t i = 1; i < files.size(); ++i) {
    absl::StatusOr<Yaml> layer = ReadLayer(files[i]);
    if (!layer.ok()) return layer;
    Overlay(*yaml, *std::move(layer));
  }
  for (const std::string& assignment : overrides) {
    const absl::Status status = Override(*yaml, assignment);
    if (!status.ok()) return status;
  }
  if (absl::Status status = ExpandVariables(*yaml); !status.ok()) return status;
  SetFolder(*yaml, yaml->folder);
  return yaml;
}

}  // namespace

absl::StatusOr<ConfigFile> ConfigFile::Load(
    const std::vector<std::string>& files, const Types& types,
    const std::vector<std::string>& overrides) {
  absl::StatusOr<Yaml> yaml = ReadLayers(files, overrides);
  if (!yaml.ok()) return yaml.status();

  Config config;
  const Binding definition = DefineConfig(config, types);
  Verdict verdict = definition.read(*yaml);
  if (!verdict) verdict = definition.check();
  if (verdict) {
    return ConfigError(Where(*yaml, verdict->path), verdict->path,
                       Explain(*verdict, definition));
  }
  if (config.cluster.data_dir.empty()) {
    config.cluster.data_dir = Absolute(
        *yaml, absl::StrCat("data/", ParseAddress(config.listen)->port));
  }
  return ConfigFile{std::move(config), *std::move(yaml)};
}

std::string ConfigFile::Locate(const absl::Status& error) const {
  const absl::string_view text = error.message();
  // A key may hold dots itself, so the longest that fits is taken at each step.
  const std::string path = absl::StrCat(text.substr(0, text.find(": ")), ".");
  absl::string_view rest = path;
  const Yaml* place = &yaml;
  while (true) {
    const Yaml* best = nullptr;
    for (const Yaml& child : place->children) {
      if (absl::StartsWith(rest, child.key + ".") &&
          (best == nullptr || child.key.size() > best->key.size()))
        best = &child;
    }
    if (best == nullptr)
      return absl::StrCat(Printable(place->where), ": ", text);
    rest.remove_prefix(best->key.size() + 1);
    place = best;
  }
}

}  // namespace node

absl::StatusOr<Config> LoadConfig(const std::string& file, const Types& types,
                                  const std::vector<std::string>& overrides) {
  return LoadLayers({file}, types, overrides);
}

absl::StatusOr<Config> LoadLayers(const std::vector<std::string>& files,
                                  const Types& types,
                                  const std::vector<std::string>& overrides) {
  auto loaded = node::ConfigFile::Load(files, types, overrides);
  if (!loaded.ok()) return loaded.status();
  return std::move(loaded->config);
}

absl::Status CheckConfig(const Config& config, const Types& types) {
  Config copy = config;
  const node::Verdict verdict = node::DefineConfig(copy, types).check();
  if (!verdict) return {};
  return node::ConfigError("", verdict->path, verdict->cause);
}

std::string PrintConfig(const Config& config, const Types& types) {
  Config copy = config;
  return node::PrintYaml(node::DefineConfig(copy, types).print());
}

}  // namespace troupe
