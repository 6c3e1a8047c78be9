#include "troupe/cluster/services.h"

#include <algorithm>

#include "cluster/src/data/hub.h"
#include "cluster/src/pubsub/mediator.h"
#include "troupe/cluster/cluster.h"
#include "troupe/core/metrics.h"

namespace troupe {
namespace {

class Services final : public ClusterServices {
 public:
  Services(ActorSystem& system, Remote& remote, Cluster& cluster,
           const ClusterServicesOptions& options)
      : hub_(MakeRef<data::Hub>(system)),
        mediator_(MakeRef<pubsub::Mediator>(system)) {
    hub_->Open(remote, std::clamp(options.prune_after, membership::kRound,
                                  kForever / 8));
    mediator_->Open(remote);
    cluster.AddListener(&hub_->replica());
    cluster.AddListener(&mediator_->replica());
    metrics_ = system.metrics().Add([this](MetricWriter& out) { Export(out); });
  }

  ~Services() override {
    metrics_ = nullptr;
    mediator_->Close();
    hub_->Close();
  }

 private:
  void Export(MetricWriter& out) const {
    out.Counter("troupe_pubsub_sent_total",
                "Messages that this node sent to topics and registrants.",
                mediator_->sent());
    out.Gauge("troupe_pubsub_subscribers",
              "Subscribers and registrants on this node.",
              mediator_->subscribers());
    out.Gauge("troupe_data_entries", "Entries in this node's replicated data.",
              hub_->replica().entries());
    out.Counter("troupe_data_sent_bytes_total",
                "Deltas and digests that this node sent.",
                hub_->replica().sent_bytes());
  }

  const RefPtr<data::Hub> hub_;
  const RefPtr<pubsub::Mediator> mediator_;
  Metrics::Handle metrics_;
};

}  // namespace

std::unique_ptr<ClusterServices> ClusterServices::Start(
    ActorSystem& system, Remote& remote, Cluster& cluster,
    const ClusterServicesOptions& options) {
  return std::make_unique<Services>(system, remote, cluster, options);
}

}  // namespace troupe
