// Environment variables in a configuration's values.
#ifndef TROUPE_NODE_SRC_CONFIG_VARIABLES_H_
#define TROUPE_NODE_SRC_CONFIG_VARIABLES_H_

#include "node/src/config/yaml.h"

namespace troupe::node {

// Replaces ${VAR} and ${VAR:-default} in each value that came from a file, and
// $${ with ${. What a variable holds stays text within that one value. A value
// that an empty default leaves empty is taken out, with its key.
absl::Status ExpandVariables(Yaml& root);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CONFIG_VARIABLES_H_
