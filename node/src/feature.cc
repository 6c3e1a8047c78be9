#include "node/src/feature.h"

namespace troupe::node {

const std::vector<std::unique_ptr<Feature>>& AllFeatures() {
  static const auto* const features = [] {
    auto* all = new std::vector<std::unique_ptr<Feature>>();
    for (const auto make :
         {TelemetryFeature, SecurityFeature, JournalFeature, PubSubFeature,
          ReplicatedDataFeature, SingletonsFeature, ClusterRoutersFeature,
          ClientsFeature, NewProjectFeature}) {
      all->push_back(make());
    }
    return all;
  }();
  return *features;
}

absl::Status Blame(const KeyPath& key, const absl::Status& error) {
  return absl::Status(error.code(),
                      ConfigError("", key, error.message()).message());
}

}  // namespace troupe::node
