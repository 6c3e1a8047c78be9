#include <gmock/gmock.h>

#include <deque>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "google/protobuf/wrappers.pb.h"
#include "troupe/core/router.h"
#include "troupe/testkit/test_cluster.h"

namespace troupe::testkit {
namespace {

using google::protobuf::StringValue;
using ::testing::AnyOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

StringValue Text(const std::string& text) {
  StringValue value;
  value.set_value(text);
  return value;
}

// Answers with its node's number and how many messages it has had.
class Worker : public Actor {
 public:
  using Accepts = Messages<StringValue>;

  explicit Worker(int node) : node_(node) {}

  StringValue On(const StringValue& order) {
    if (order.value() == "fail") throw std::runtime_error("told to");
    if (order.value() == "stop") Stop();
    return Text(absl::StrCat(node_, ":", ++seen_));
  }

 private:
  const int node_;
  int seen_ = 0;
};

// Node 0 has no role, and the others are crawlers.
TestClusterOptions Crawlers(int nodes) {
  return {.nodes = nodes,
          .configure =
              [](int index, TestNodeOptions& options) {
                if (index > 0) options.cluster.roles = {"crawler"};
              },
          .set_up =
              [](TestNode& node) {
                const Props worker = Props::Of<Worker>(node.index());
                node.system().Spawn(worker, "api");
                node.remote().AcceptDeployments(
                    [worker](std::string_view, std::string_view) {
                      return worker;
                    });
              }};
}

AnyRef SpawnPool(TestNode& node, ClusterRouting limits,
                 Routing strategy = Routing::kRoundRobin) {
  return node.system().Spawn(
      Props::Of<Worker>(node.index())
          .WithType("worker")
          .With({.router = RouterOptions{.strategy = strategy,
                                         .cluster = std::move(limits)}}),
      kAnonymous);
}

AnyRef SpawnGroup(TestNode& node, Routing strategy, ClusterRouting limits) {
  return node.system().Spawn(Props::Group({.strategy = strategy,
                                           .paths = {"/user/api"},
                                           .cluster = std::move(limits)}),
                             kAnonymous);
}

void AwaitRoutees(const AnyRef& router, size_t count) {
  Eventually([&] {
    return Await(router.Ask<Routees>(GetRoutees())).routees.size() == count;
  });
}

// How many of `asks` each node answers.
std::map<int, int> Spread(const AnyRef& router, int asks) {
  std::map<int, int> counts;
  for (int i = 0; i < asks; ++i)
    ++counts[std::stoi(
        Await(router.Ask<StringValue>(Text(""), kPatience)).value())];
  return counts;
}

TEST(ClusterRoutersTest, AGroupFollowsJoinsLeavesAndCrashes) {
  TestCluster cluster(Crawlers(3));
  const AnyRef group = SpawnGroup(cluster.node(0), Routing::kRoundRobin,
                                  {.roles = {"crawler"}, .max_routees = 3});
  AwaitRoutees(group, 2);
  EXPECT_THAT(Spread(group, 4), ElementsAre(Pair(1, 2), Pair(2, 2)));

  for (int added = 0; added < 2; ++added) {
    cluster.Add();
    cluster.AwaitWhole();
  }
  AwaitRoutees(group, 3);
  EXPECT_THAT(Spread(group, 3),
              ElementsAre(Pair(1, 1), Pair(2, 1), Pair(3, 1)));

  cluster.Leave(1);
  cluster.AwaitWhole();
  cluster.Crash(2);
  AwaitRoutees(group, 2);
  EXPECT_THAT(Spread(group, 4), ElementsAre(Pair(3, 2), Pair(4, 2)));
}

TEST(ClusterRoutersTest, GroupsOnAllNodesSendAKeyToOneRoutee) {
  TestCluster cluster(Crawlers(3));
  std::vector<AnyRef> groups;
  for (int node = 0; node < 3; ++node) {
    groups.push_back(
        SpawnGroup(cluster.node(node), Routing::kConsistentHash, {}));
    AwaitRoutees(groups.back(), 3);
  }
  std::set<int> used;
  for (int key = 0; key < 50; ++key) {
    std::set<int> homes;
    for (const AnyRef& group : groups)
      homes.insert(std::stoi(
          Await(group.Ask<StringValue>(Keyed{std::to_string(key), Text("")}))
              .value()));
    EXPECT_EQ(homes.size(), 1) << key;
    used.merge(homes);
  }
  EXPECT_EQ(used.size(), 3);
}

TEST(ClusterRoutersTest, APoolKeepsItsLimitsAndMovesOffALeaver) {
  TestCluster cluster(Crawlers(3));
  const AnyRef everywhere = SpawnPool(cluster.node(0), {.max_per_node = 2});
  AwaitRoutees(everywhere, 6);
  EXPECT_THAT(Spread(everywhere, 6),
              ElementsAre(Pair(0, 2), Pair(1, 2), Pair(2, 2)));

  const AnyRef elsewhere =
      SpawnPool(cluster.node(0),
                {.max_routees = 2, .max_per_node = 5, .allow_local = false});
  EXPECT_THAT(Spread(elsewhere, 2), ElementsAre(Pair(1, 1), Pair(2, 1)));

  cluster.Leave(1);
  AwaitRoutees(everywhere, 4);
  AwaitRoutees(elsewhere, 2);
  EXPECT_THAT(Spread(elsewhere, 2), ElementsAre(Pair(2, 2)));
}

TEST(ClusterRoutersTest, APoolRestartsAFailedRouteeAndReplacesAStoppedOne) {
  TestCluster cluster(Crawlers(2));
  const AnyRef pool = SpawnPool(cluster.node(0), {.roles = {"crawler"}});
  AwaitRoutees(pool, 1);
  const auto ask = [&](const char* order) {
    return pool.Ask<StringValue>(Text(order), kPatience)
        .Wait()
        .value_or(Text("error"))
        .value();
  };
  EXPECT_EQ(ask(""), "1:1");
  EXPECT_EQ(ask("fail"), "error");
  EXPECT_EQ(ask(""), "1:1");
  EXPECT_EQ(ask("stop"), "1:2");
  Eventually([&] { return ask("") == "1:1"; });
}

TEST(ClusterRoutersTest, APoolKeepsOrderWhileItsRouteeIsDeployed) {
  TestCluster cluster(Crawlers(2));
  const AnyRef pool = SpawnPool(cluster.node(0), {.roles = {"crawler"}});
  std::deque<Future<StringValue>> asks;
  for (int n = 1; n <= 5000; ++n) {
    while (asks.size() < 500)
      asks.push_back(pool.Ask<StringValue>(Text(""), kPatience));
    ASSERT_EQ(Await(std::move(asks.front())).value(), absl::StrCat("1:", n));
    asks.pop_front();
  }
}

TEST(ClusterRoutersTest, APoolWithNoNodeRefusesUntilOneJoins) {
  TestCluster cluster(Crawlers(1));
  const AnyRef pool = SpawnPool(cluster.node(0), {.roles = {"crawler"}});
  const absl::Status refusal = AwaitError(pool.Ask(Text("")));
  EXPECT_THAT(std::string(refusal.message()), HasSubstr("no routees"));
  EXPECT_EQ(OutcomeOf(refusal), Outcome::kNotDelivered);
  cluster.Add();
  AwaitRoutees(pool, 1);
  EXPECT_THAT(Spread(pool, 1), ElementsAre(Pair(1, 1)));
}

TEST(ClusterRoutersTest, TheOtherStrategiesReachEveryCrawler) {
  TestCluster cluster(Crawlers(3));
  const ClusterRouting crawlers = {.roles = {"crawler"}};
  for (const Routing strategy :
       {Routing::kRandom, Routing::kBroadcast, Routing::kScatterGather,
        Routing::kTailChopping}) {
    for (const AnyRef& router :
         {SpawnGroup(cluster.node(0), strategy, crawlers),
          SpawnPool(cluster.node(0), crawlers, strategy)}) {
      AwaitRoutees(router, 2);
      const std::vector<AnyRef> routees =
          Await(router.Ask<Routees>(GetRoutees())).routees;
      // How many messages it has had, this one included.
      const auto seen = [](const AnyRef& routee) {
        return std::stoi(Await(routee.Ask<StringValue>(Text(""), kPatience))
                             .value()
                             .substr(2));
      };
      for (const AnyRef& routee : routees) {
        int own = seen(routee);
        Eventually([&] {
          EXPECT_THAT(Spread(router, 1), ElementsAre(Pair(AnyOf(1, 2), 1)));
          return seen(routee) > ++own;
        });
      }
    }
  }
}

TEST(ClusterRoutersTest, BadOptionsAreRefusedByName) {
  ActorSystem system({.manual = true});
  const auto refusal = [&](RouterOptions router) {
    return std::string(
        system
            .TrySpawn(Props::Of<Worker>(0).With({.router = std::move(router)}),
                      kAnonymous)
            .status()
            .message());
  };
  const ClusterRouting any;
  EXPECT_THAT(refusal({.cluster = any}), HasSubstr("in no cluster"));
  EXPECT_THAT(refusal({.pool = 3, .cluster = any}),
              HasSubstr("cluster.max_routees"));
  EXPECT_THAT(refusal({.strategy = Routing::kBalancing, .cluster = any}),
              HasSubstr("router.strategy"));
  EXPECT_THAT(refusal({.paths = {"troupe://a@b:1/user/c"}, .cluster = any}),
              HasSubstr("router.paths"));
  EXPECT_THAT(refusal({.cluster = ClusterRouting{.max_per_node = 0}}),
              HasSubstr("router.cluster.max_per_node"));
}

}  // namespace
}  // namespace troupe::testkit
