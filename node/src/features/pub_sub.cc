// Runs the cluster's services on every node, which mounts /topic/NAME.
#include "troupe/cluster/pub_sub.h"

#include <memory>
#include <optional>

#include "node/src/feature.h"
#include "troupe/cluster/services.h"

namespace troupe::node {
namespace {

class ServicesPart final : public Part {
 public:
  explicit ServicesPart(NodeHost& host) : host_(host) {}

  absl::Status Open() override {
    services_ = ClusterServices::Start(
        host_.system(), host_.remote(), host_.cluster(),
        host_.config().Section<ClusterServicesOptions>());
    host_.Provide(pub_sub_.emplace(host_.system()));
    return {};
  }

  void Stop() override { services_.reset(); }

 private:
  NodeHost& host_;
  std::unique_ptr<ClusterServices> services_;
  std::optional<PubSub> pub_sub_;
};

class Topics final : public Feature {
 public:
  std::unique_ptr<Part> MakePart(NodeHost& host) const override {
    return std::make_unique<ServicesPart>(host);
  }
};

}  // namespace

std::unique_ptr<Feature> PubSubFeature() { return std::make_unique<Topics>(); }

}  // namespace troupe::node
