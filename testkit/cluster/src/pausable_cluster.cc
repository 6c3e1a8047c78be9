#include "testkit/cluster/src/pausable_cluster.h"

namespace troupe::testkit {

// Stands between the real cluster and one listener.
class PausableCluster::Relay final : public ClusterListener {
 public:
  Relay(PausableCluster& owner, ClusterListener& listener)
      : owner_(owner), listener_(listener) {}

  // Needs the owner's mutex. Between incarnations there is no lease to show.
  void ShowLease() {
    if (lease_ == Instant::min()) return;
    listener_.OnLease(owner_.paused_ ? Instant::min() : lease_);
  }

  void OnView(const std::shared_ptr<const View>& view, MemberId self) override {
    const Lock lock(owner_.mutex_);
    listener_.OnView(view, self);
  }
  void OnLease(Instant until) override {
    const Lock lock(owner_.mutex_);
    lease_ = until;
    if (!owner_.paused_) listener_.OnLease(until);
  }
  void OnUnreachable(const std::vector<MemberId>& members) override {
    const Lock lock(owner_.mutex_);
    listener_.OnUnreachable(members);
  }
  void OnLeaving(std::function<void()> done) override {
    const Lock lock(owner_.mutex_);
    listener_.OnLeaving(std::move(done));
  }
  void OnDropped() override {
    const Lock lock(owner_.mutex_);
    listener_.OnDropped();
  }

 private:
  PausableCluster& owner_;
  ClusterListener& listener_;
  Instant lease_ = Instant::min();
};

void PausableCluster::AddListener(ClusterListener* listener) {
  const Lock lock(mutex_);
  relays_.push_back(std::make_shared<Relay>(*this, *listener));
  real_->AddListener(relays_.back().get());
}

void PausableCluster::SetPaused(bool paused) {
  const Lock lock(mutex_);
  paused_ = paused;
  for (const auto& relay : relays_) relay->ShowLease();
}

bool PausableCluster::paused() const {
  const Lock lock(mutex_);
  return paused_;
}

}  // namespace troupe::testkit
