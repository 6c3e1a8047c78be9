#ifndef TROUPE_TESTS_CLUSTER_TEST_NODE_H_
#define TROUPE_TESTS_CLUSTER_TEST_NODE_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tests/common/common.h"
#include "troupe/cluster/cluster.h"
#include "troupe/cluster/services.h"
#include "troupe/core/check.h"
#include "troupe/core/mutex.h"
#include "troupe/core/system.h"
#include "troupe/remote/remote.h"

namespace troupe {

using test::Eventually;
using test::kPatience;

// Lines from several threads.
class Transcript {
 public:
  void Add(std::string_view line) {
    Lock lock(mutex_);
    text_.append(line).append("\n");
  }
  std::string text() const {
    Lock lock(mutex_);
    return text_;
  }
  bool Awaits(const std::string& part) const {
    return Eventually([&] { return text().find(part) != std::string::npos; });
  }

 private:
  mutable Mutex mutex_;
  std::string text_ ABSL_GUARDED_BY(mutex_);
};

// A system with remoting, and then a cluster. Destroying it is like a crash.
struct TestNode {
  explicit TestNode(std::unique_ptr<Transport> transport)
      : system({.log = [this](const LogRecord& r) { log.Add(r.text); },
                .dispatcher = {.parallelism_max = 1}}),
        remote(*Remote::Start(system, std::move(transport))) {}

  Cluster& Create(ClusterOptions options) {
    auto created = Cluster::Create(system, *remote, std::move(options));
    TROUPE_CHECK(created.ok());
    cluster = *std::move(created);
    return *cluster;
  }

  // Whether it is up, among `count` members that are all up.
  bool Sees(size_t count) const {
    const ClusterState state = cluster->state();
    for (const Member& member : state.view->members) {
      if (member.status != MemberStatus::kUp) return false;
    }
    return state.phase == NodePhase::kUp && state.view->members.size() == count;
  }

  Transcript log;
  ActorSystem system;
  std::unique_ptr<Remote> remote;
  std::unique_ptr<ClusterServices> services;  // If the test starts them.
  std::unique_ptr<Cluster> cluster;
};

using TestNodes = std::vector<std::unique_ptr<TestNode>>;

// Waits until the nodes that exist are the whole cluster.
inline bool AwaitWhole(const TestNodes& nodes) {
  return Eventually([&] {
    size_t count = 0;
    for (const auto& node : nodes) count += node != nullptr;
    for (const auto& node : nodes) {
      if (node != nullptr && !node->Sees(count)) return false;
    }
    return true;
  });
}

}  // namespace troupe

#endif  // TROUPE_TESTS_CLUSTER_TEST_NODE_H_
