#include "node/src/feature.h"

namespace troupe::node {

std::unique_ptr<Feature> ClusterRoutersFeature() {
  return std::make_unique<Feature>();
}

}  // namespace troupe::node
