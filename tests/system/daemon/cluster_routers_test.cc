// The two examples of cluster routers, on real daemons.
#include <gmock/gmock.h>

#include <set>
#include <string>

#include "absl/strings/str_replace.h"
#include "tests/system/harness/daemon.h"
#include "troupe/demo/demo.pb.h"

namespace troupe::test {
namespace {

// The harness gives the cluster its own name.
std::string Example(const std::string& name) {
  return absl::StrReplaceAll(ReadFile(TROUPE_SOURCE_DIR "/examples/" + name),
                             {{"name: crawl\n", ""}});
}

TEST(ClusterRouterExamples, TheGroupReachesThreeCrawlers) {
  TestCluster cluster(Example("cluster_group.yaml"), 5);
  cluster[0].options().overrides = {"node.roles=web"};
  ASSERT_TRUE(cluster.Start());
  demo::Add add;
  add.set_amount(1);
  ASSERT_TRUE(cluster[0].Tell("/user/apis", add).ok());
  const auto count_at = [](Daemon& daemon) {
    return daemon.Ask<demo::Count>("/user/api", demo::Get()).value().value();
  };
  int64_t total = 0;
  EXPECT_TRUE(Eventually([&] {
    total = 0;
    for (Daemon& daemon : cluster) total += count_at(daemon);
    return total >= 3;
  }));
  EXPECT_EQ(total, 3);
  EXPECT_EQ(count_at(cluster[0]), 0);
}

TEST(ClusterRouterExamples, ThePoolFollowsTheCrawlers) {
  TestCluster cluster(Example("cluster_pool.yaml"), 4);
  cluster[0].options().overrides = {"node.roles=web"};
  cluster[1].options().overrides = {"node.seed_only=true"};
  ASSERT_TRUE(cluster.Start());
  const auto answering = [&] {
    std::set<std::string> nodes;
    for (int i = 0; i < 4; ++i) {
      const auto pong =
          cluster[0].Ask<demo::Pong>("/user/workers", demo::Ping());
      nodes.insert(pong.ok() ? pong->node() : "an error");
    }
    return nodes;
  };
  EXPECT_TRUE(Eventually([&] {
    return answering() == std::set{cluster[2].address(), cluster[3].address()};
  }));
  ASSERT_EQ(cluster[2].Stop(), 0);
  EXPECT_EQ(answering(), std::set{cluster[3].address()});
}

}  // namespace
}  // namespace troupe::test
