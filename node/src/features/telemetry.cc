#include "node/src/feature.h"

namespace troupe::node {

std::unique_ptr<Feature> TelemetryFeature() {
  return std::make_unique<Feature>();
}

}  // namespace troupe::node
