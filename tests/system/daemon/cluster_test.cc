// Clusters of stock daemons, driven as a user would.
#include <csignal>
#include <map>

#include "absl/strings/match.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/system/harness/daemon.h"
#include "troupe/core/path.h"
#include "troupe/demo/demo.pb.h"

namespace troupe::test {
namespace {

using testing::HasSubstr;

constexpr char kYaml[] = R"(
node: {roles: [backend]}
actors: {echo: {type: troupe.demo.Echo}}
entities: {counter: {type: troupe.demo.Counter, shards: 32}}
)";
constexpr int kCounters = 200;

std::string CounterPath(int number) {
  return absl::StrCat("/entity/counter/c", number);
}

// Adds to every counter. Gives each one's answer, or none after an error.
std::vector<demo::Count> AddToAll(Daemon& daemon, int amount) {
  demo::Add add;
  add.set_amount(amount);
  std::vector<demo::Count> counts;
  for (int i = 0; i < kCounters; ++i) {
    const auto count = daemon.Ask<demo::Count>(CounterPath(i), add);
    EXPECT_EQ(count.status(), absl::OkStatus());
    if (!count.ok()) return {};
    counts.push_back(*count);
  }
  return counts;
}

std::vector<int64_t> Values(const std::vector<demo::Count>& counts) {
  std::vector<int64_t> values;
  for (const demo::Count& count : counts) values.push_back(count.value());
  return values;
}

// Waits until the 32 shards are spread evenly over `nodes` nodes.
bool AwaitBalance(Daemon& daemon, size_t nodes) {
  return Eventually([&] {
    const auto listed = daemon.Shards("counter");
    if (!listed.ok() || listed->shards_size() != 32) return false;
    std::map<std::string, size_t> shards;
    for (const auto& shard : listed->shards()) ++shards[shard.node()];
    for (const auto& [node, count] : shards) {
      if (count < 32 / nodes || count > 32 / nodes + 1) return false;
    }
    return shards.size() == nodes;
  });
}

TEST(Cluster, ThreeDaemonsReachEachOthersActorsAndShareEntities) {
  TestCluster cluster(kYaml);
  ASSERT_TRUE(cluster.Start());

  const Finished pong = cluster[0].Command(
      {"ask", "troupe://test@" + cluster[1].address() + "/user/echo",
       "troupe.demo.Ping", R"({"text": "hi"})"});
  EXPECT_EQ(pong.out,
            R"({"text":"hi","node":")" + cluster[1].address() + "\"}\n");
  EXPECT_EQ(pong.code, 0) << pong.err;

  ASSERT_TRUE(AwaitBalance(cluster[0], 3));
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(Values(AddToAll(cluster[round], 1)),
              std::vector<int64_t>(kCounters, round + 1));
  }
  std::map<std::string, int> answered, listed;
  for (const auto& count : AddToAll(cluster[0], 0)) ++answered[count.node()];
  const v1::ListShardsResponse shards = cluster[2].Shards("counter").value();
  for (const auto& shard : shards.shards()) {
    listed[shard.node()] += shard.entities();
  }
  EXPECT_EQ(answered.size(), 3);
  EXPECT_EQ(listed, answered);

  int oldest = 0;
  const v1::ListMembersResponse view = cluster[1].Members().value();
  for (const auto& member : view.members()) {
    oldest += member.oldest();
    EXPECT_THAT(member.roles(), testing::ElementsAre("backend"));
  }
  EXPECT_EQ(oldest, 1);
}

TEST(Cluster, AnyTextIsAnEntityId) {
  TestCluster cluster(kYaml, 2);
  ASSERT_TRUE(cluster.Start());
  const std::vector<std::string> ids = {
      "a/b",  "a b", "a+b", "100%", "?#&",
      "日本", "..",  "$a",  "\n",   std::string(1024, 'x')};
  demo::Add add;
  for (Daemon& daemon : cluster) {
    for (size_t i = 0; i < ids.size(); ++i) {
      add.set_amount(i + 1);
      const auto count = daemon.Ask<demo::Count>(
          "/entity/counter/" + PercentEncode(ids[i]), add);
      ASSERT_TRUE(count.ok()) << ids[i] << ": " << count.status();
      EXPECT_EQ(count->value(), (&daemon == &cluster[0] ? 1 : 2) * (i + 1));
    }
  }
  const Finished listed = cluster[0].Command({"entities", "counter"});
  EXPECT_THAT(listed.out, HasSubstr("  a/b\n"));
  EXPECT_THAT(listed.out, HasSubstr("  \\x0a\n"));
}

TEST(Cluster, EntitiesAnswerAgainAfterTheOldestIsKilled) {
  TestCluster cluster(kYaml);
  ASSERT_TRUE(cluster.Start());
  ASSERT_TRUE(AwaitBalance(cluster[0], 3));
  const std::vector<demo::Count> before = AddToAll(cluster[0], 1);
  Daemon& oldest = *cluster.Oldest();
  Daemon& survivor = cluster[&oldest == &cluster[0] ? 1 : 0];
  EXPECT_EQ(oldest.Kill(), 128 + SIGKILL);
  ASSERT_TRUE(cluster.AwaitWhole());
  ASSERT_TRUE(AwaitBalance(survivor, 2));

  std::vector<int64_t> expected;
  for (const demo::Count& count : before) {
    expected.push_back(count.node() == oldest.address() ? 1 : 2);
  }
  EXPECT_EQ(Values(AddToAll(survivor, 1)), expected);

  ASSERT_TRUE(cluster.Start());
  ASSERT_TRUE(AwaitBalance(oldest, 3));
  EXPECT_EQ(Values(AddToAll(oldest, 0)), expected);
}

TEST(Cluster, SigtermAndLeaveHandTheStateOverAndExitCleanly) {
  TestCluster cluster(kYaml);
  ASSERT_TRUE(cluster.Start());
  ASSERT_TRUE(AwaitBalance(cluster[0], 3));
  AddToAll(cluster[0], 7);

  EXPECT_EQ(cluster[0].Stop(), 0);
  const Finished leave = cluster[1].Command({"leave", cluster[2].address()});
  EXPECT_EQ(leave.code, 0) << leave.err;
  EXPECT_EQ(cluster[2].Wait(), 0);
  ASSERT_TRUE(cluster.AwaitWhole());
  EXPECT_EQ(Values(AddToAll(cluster[1], 0)),
            std::vector<int64_t>(kCounters, 7));

  EXPECT_EQ(cluster[1].Command({"leave"}).code, 0);
  EXPECT_EQ(cluster[1].Wait(), 0);
}

TEST(Cluster, ACounterAtZeroDoesNotGoBackToItsStartWhenItMoves) {
  TestCluster cluster(
      "entities: {counter: {type: troupe.demo.Counter, settings: {start: 5}}}",
      2);
  ASSERT_TRUE(cluster.Start());
  AddToAll(cluster[0], -5);
  Daemon& oldest = *cluster.Oldest();
  EXPECT_EQ(oldest.Stop(), 0);
  EXPECT_EQ(Values(AddToAll(cluster[&oldest == &cluster[0] ? 1 : 0], 0)),
            std::vector<int64_t>(kCounters, 0));
}

TEST(Cluster, ALoneSurvivorSaysWhyItWaitsAndGoesOnAfterDown) {
  TestCluster cluster(kYaml);
  ASSERT_TRUE(cluster.Start());
  cluster[1].Kill();
  cluster[2].Kill();
  EXPECT_TRUE(Eventually([&] {
    return absl::StrContains(cluster[0].Command({"members"}).err, "down");
  }));
  EXPECT_EQ(cluster[0].Http({"GET", "/readyz"})->status, 503);
  EXPECT_EQ(cluster[0].Http({"GET", "/healthz"})->status, 200);

  const Finished down =
      cluster[0].Command({"down", cluster[1].address(), cluster[2].address()});
  EXPECT_EQ(down.code, 0) << down.err;
  ASSERT_TRUE(cluster.AwaitWhole());
  EXPECT_EQ(AddToAll(cluster[0], 1).size(), kCounters);
}

TEST(Cluster, ASeedOnlyNodeRoutesButHostsNothing) {
  TestCluster cluster(kYaml, 2);
  cluster[0].options().overrides = {"node.seed_only=true"};
  ASSERT_TRUE(cluster.Start());
  for (const demo::Count& count : AddToAll(cluster[0], 1)) {
    ASSERT_EQ(count.node(), cluster[1].address());
  }
  EXPECT_TRUE(absl::IsNotFound(cluster[0].Tell("/user/echo", demo::Ping())));
}

TEST(Cluster, NodesServeOnlyOnceThereAreEnoughAndGoByTheirAdvertisedNames) {
  TestCluster cluster(std::string(kYaml) + "cluster: {min_members: 2}", 2);
  const std::string name =
      absl::StrCat("localhost:", cluster[0].options().port);
  for (Daemon& daemon : cluster) daemon.options().seeds = {name};
  cluster[0].options().overrides = {"node.advertise=" + name};
  cluster[0].Start();
  ASSERT_TRUE(Eventually([&] {
    const auto view = cluster[0].Members();
    return view.ok() && view->members(0).oldest();
  }));
  EXPECT_EQ(cluster[0].Http({"GET", "/readyz"})->status, 503);

  cluster[1].Start();
  ASSERT_TRUE(cluster[0].AwaitReady());
  ASSERT_TRUE(cluster[1].AwaitReady());
  EXPECT_EQ(cluster[1].Members()->members(0).address(), name);
  const auto pong = cluster[1].Ask<demo::Pong>(
      "troupe://test@" + name + "/user/echo", demo::Ping());
  EXPECT_EQ(pong.value().node(), name);
}

TEST(Cluster, NodesRunOnIpv6) {
  if (!absl::StrContains(ReadFile("/proc/net/if_inet6"), " lo"))
    GTEST_SKIP() << "this machine has no IPv6 loopback";
  TestCluster cluster(kYaml, 2);
  for (Daemon& daemon : cluster) daemon.options().host = "::1";
  ASSERT_TRUE(cluster.Start());
  EXPECT_EQ(AddToAll(cluster[0], 1).size(), kCounters);
  EXPECT_THAT(cluster[1].Command({"members"}).out, HasSubstr("[::1]:"));
}

TEST(Cluster, AJoinerWithAnotherShardCountExitsWithTheReason) {
  TestCluster cluster(kYaml, 1);
  ASSERT_TRUE(cluster.Start());
  Daemon& joiner = cluster.Add();
  joiner.options().seeds = {cluster[0].address()};
  joiner.options().overrides = {"entities.counter.shards=33"};
  joiner.Start();
  EXPECT_EQ(joiner.Wait(), 1);
  EXPECT_THAT(joiner.Log(), HasSubstr("shard count"));
  EXPECT_TRUE(cluster.AwaitWhole());
}

TEST(Cluster, ANodeThatIsStillJoiningStopsCleanly) {
  TestCluster cluster(kYaml);
  cluster[0].Start();
  ASSERT_TRUE(Eventually([&] { return cluster[0].Members().ok(); }));
  EXPECT_EQ(cluster[0].Members()->members(0).status(), "joining");
  EXPECT_EQ(cluster[0].Http({"GET", "/readyz"})->status, 503);
  EXPECT_EQ(cluster[0].Stop(), 0);
}

TEST(Cluster, UpRunsSeveralNodesFromOneFileAndStopsThemAll) {
  const TempDir folder;
  const int port = ReservePorts(4);
  const int http_port = ReservePorts(4);
  const std::string file =
      folder.Write("f.yaml", "name: test" + std::string(kYaml));
  const auto up = node::Process::Start(
      {.command = {StockDaemon(), "up", file, "--nodes", "4", "--set",
                   "node.listen=" + Loopback(port), "--set",
                   "node.http=" + Loopback(http_port)},
       .stdout_file = folder.Path("out"),
       .stderr_file = folder.Path("out"),
       .orphan_signal = SIGKILL});
  ASSERT_TRUE(Eventually([&] {
    return absl::StrContains(ReadFile(folder.Path("out")), "cluster is up");
  })) << ReadFile(folder.Path("out"));
  EXPECT_THAT(Troupe({"members", "--node", Loopback(http_port + 3)}).out,
              HasSubstr(Loopback(port + 2) + "  up"));

  (*up)->Signal(SIGINT);
  EXPECT_EQ((*up)->Wait(kPatience), 0) << ReadFile(folder.Path("out"));
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(Troupe({"members", "--node", Loopback(port + i)}).code, 3);
  }
}

}  // namespace
}  // namespace troupe::test
