#ifndef TROUPE_NODE_SRC_CONFIG_LOAD_H_
#define TROUPE_NODE_SRC_CONFIG_LOAD_H_

#include <string>
#include <vector>

#include "node/src/config/yaml.h"
#include "troupe/node/config.h"

namespace troupe::node {

// A configuration, and where each of its keys was written.
struct ConfigFile {
  // As LoadLayers.
  static absl::StatusOr<ConfigFile> Load(
      const std::vector<std::string>& files, const Types& types,
      const std::vector<std::string>& overrides);

  // Puts "FILE:LINE: " before an error of the form "KEY: cause".
  std::string Locate(const absl::Status& error) const;

  Config config;
  Yaml yaml;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CONFIG_LOAD_H_
