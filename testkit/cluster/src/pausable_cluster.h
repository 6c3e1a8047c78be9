#ifndef TROUPE_TESTKIT_CLUSTER_SRC_PAUSABLE_CLUSTER_H_
#define TROUPE_TESTKIT_CLUSTER_SRC_PAUSABLE_CLUSTER_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "troupe/cluster/cluster.h"
#include "troupe/core/mutex.h"

namespace troupe::testkit {

// A Cluster that keeps its lease from its listeners while it is paused, so that
// nothing which runs under the lease starts or resumes. Thread-safe.
class PausableCluster final : public Cluster {
 public:
  explicit PausableCluster(std::unique_ptr<Cluster> real)
      : real_(std::move(real)) {}
  ~PausableCluster() override { Stop(); }

  void SetPaused(bool paused);
  bool paused() const;

  void AddListener(ClusterListener* listener) override;

  void DeclareFact(std::string key, std::string value) override {
    real_->DeclareFact(std::move(key), std::move(value));
  }
  void DeclareTerm(std::string key, std::string value) override {
    real_->DeclareTerm(std::move(key), std::move(value));
  }
  void OnEnd(std::function<void(const ClusterState&)> callback) override {
    real_->OnEnd(std::move(callback));
  }
  void Start() override { real_->Start(); }
  absl::Status Redeclare(const Facts& facts, const Facts& terms,
                         Duration timeout) override {
    return real_->Redeclare(facts, terms, timeout);
  }
  void Stop() override { real_->Stop(); }
  ClusterState state() const override { return real_->state(); }
  bool ready() const override { return real_->ready(); }
  absl::Status AwaitReady(Duration timeout) override {
    return real_->AwaitReady(timeout);
  }
  void Subscribe(const AnyRef& subscriber) override {
    real_->Subscribe(subscriber);
  }
  void Unsubscribe(const AnyRef& subscriber) override {
    real_->Unsubscribe(subscriber);
  }
  absl::Status Leave(Duration timeout) override {
    return real_->Leave(timeout);
  }
  absl::Status RequestLeave(std::string_view address,
                            Duration timeout) override {
    return real_->RequestLeave(address, timeout);
  }
  absl::Status Down(const std::vector<std::string>& addresses,
                    Duration timeout) override {
    return real_->Down(addresses, timeout);
  }

 private:
  class Relay;

  const std::unique_ptr<Cluster> real_;
  mutable Mutex mutex_;  // Also keeps a listener's calls one at a time.
  bool paused_ = false;
  std::vector<std::shared_ptr<Relay>> relays_;
};

}  // namespace troupe::testkit

#endif  // TROUPE_TESTKIT_CLUSTER_SRC_PAUSABLE_CLUSTER_H_
