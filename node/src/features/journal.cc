#include "node/src/feature.h"

namespace troupe::node {

std::unique_ptr<Feature> JournalFeature() {
  return std::make_unique<Feature>();
}

}  // namespace troupe::node
