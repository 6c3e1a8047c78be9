#ifndef TROUPE_TESTS_CLUSTER_SERVICES_FIXTURE_H_
#define TROUPE_TESTS_CLUSTER_SERVICES_FIXTURE_H_

#include <chrono>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/cluster/test_node.h"
#include "troupe/core/metrics.h"
#include "troupe/remote/memory_transport.h"

namespace troupe {

// Passes its mail on, except while it waits for a future.
class Latecomer : public Actor {
 public:
  struct Until {
    Future<Done> future;
  };
  using Accepts = Messages<Until>;

  explicit Latecomer(AnyRef next) : next_(std::move(next)) {}
  Task<> On(Until until) { (co_await until.future).IgnoreError(); }
  void OnAny(Message message) { next_.Deliver(std::move(message)); }

 private:
  const AnyRef next_;
};

// Nodes with the cluster's services, over the in-memory transport.
class ServicesTest : public testing::Test {
 protected:
  static std::string Address(int index) {
    return absl::StrCat("n:", index + 1);
  }

  // Short of joining.
  void Create(int index) {
    auto& node = nodes_[index];
    node = std::make_unique<TestNode>(network_.MakeTransport(Address(index)));
    node->Create({.seeds = {Address(0)}, .drop_after = drop_after_});
    node->services = ClusterServices::Start(node->system, *node->remote,
                                            *node->cluster, options_);
  }
  void Start(int index) {
    Create(index);
    cluster(index).Start();
  }
  // Node 0 is the oldest.
  bool Form(int count) {
    for (int i = 0; i < count; ++i) Start(i);
    return AwaitWhole(nodes_);
  }

  void Isolate(int index) {
    for (int other = 0; other < std::ssize(nodes_); ++other) {
      if (other == index) continue;
      network_.Cut(Address(index), Address(other));
      network_.Cut(Address(other), Address(index));
    }
  }

  ActorSystem& system(int index) { return nodes_[index]->system; }
  Cluster& cluster(int index) { return *nodes_[index]->cluster; }

  // The sum of a metric's series.
  double Measure(int index, const std::string& name) {
    double sum = 0;
    for (const Metric& metric : system(index).metrics().Collect()) {
      if (metric.name == name) sum += metric.value;
    }
    return sum;
  }

  // Tests that need no drop get none, however busy the machine.
  Duration drop_after_ = kPatience;
  ClusterServicesOptions options_;
  MemoryNetwork network_;
  TestNodes nodes_{4};
};

}  // namespace troupe

#endif  // TROUPE_TESTS_CLUSTER_SERVICES_FIXTURE_H_
