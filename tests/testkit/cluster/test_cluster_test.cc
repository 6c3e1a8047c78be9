#include "troupe/testkit/test_cluster.h"

#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "cart.pb.h"
#include "troupe/core/mutex.h"
#include "troupe/sharding/entity.h"

namespace troupe::testkit {
namespace {

using std::chrono::milliseconds;
using test::kit::AddItem;
using test::kit::Items;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Cart : public CarriedEntity<Items> {
 public:
  using Accepts = Messages<AddItem>;

  Items On(const AddItem&) {
    state().set_count(state().count() + 1);
    return state();
  }
};

TestClusterOptions Carts(int nodes = 3) {
  return {.nodes = nodes,
          .entities = {{"cart", Props::Of<Cart>(), {.shards = 12}}}};
}

Future<Items> StartAdding(TestNode& node, Duration timeout = kPatience) {
  return node.Entity<Cart>("cart", "alice").Ask(AddItem(), timeout);
}

int AddThrough(TestNode& node) { return Await(StartAdding(node)).count(); }

void AwaitDrop(TestNode& witness, TestNode& victim) {
  Eventually([&] {
    return !witness.cluster().state().view->FindAddress(victim.address());
  });
}

// Gives the failure with which `action` ends a test.
std::string FailureOf(const std::function<void()>& action) {
  ::testing::TestPartResultArray failures;
  try {
    const ::testing::ScopedFakeTestPartResultReporter reporter(&failures);
    action();
  } catch (const ::testing::AssertionException&) {
    return failures.GetTestPartResult(0).message();
  }
  return "";
}

class TestClusterTest : public ::testing::Test {
 protected:
  TestNode& home() { return cluster_.node(home_); }
  TestNode& other() { return cluster_.node(other_); }

  TestCluster cluster_{Carts()};
  const int home_ = cluster_.HomeOf("cart", "alice");
  const int other_ = (home_ + 1) % 3;
};

TEST_F(TestClusterTest, AnEntityKeepsItsStateThroughAJoinAndALeave) {
  EXPECT_EQ(AddThrough(other()), 1);
  const int added = cluster_.Add();
  cluster_.AwaitWhole();
  EXPECT_EQ(AddThrough(cluster_.node(added)), 2);

  const int leaver = cluster_.HomeOf("cart", "alice");
  cluster_.Leave(leaver);
  cluster_.AwaitWhole();
  EXPECT_NE(cluster_.HomeOf("cart", "alice"), leaver);
  EXPECT_EQ(AddThrough(cluster_.AnyNode()), 3);

  cluster_.Restart(leaver);
  cluster_.AwaitWhole();
  EXPECT_EQ(AddThrough(cluster_.node(leaver)), 4);
}

TEST_F(TestClusterTest, ACrashLosesStateAndARestartKeepsTheNodeId) {
  EXPECT_EQ(AddThrough(other()), 1);
  const MemberId before = home().cluster().state().self;
  cluster_.Crash(home_);
  cluster_.AwaitWhole();
  EXPECT_EQ(AddThrough(other()), 1);

  cluster_.Restart(home_);
  cluster_.AwaitWhole();
  EXPECT_EQ(AddThrough(home()), 2);
  EXPECT_EQ(home().cluster().state().self.node, before.node);
  EXPECT_GT(home().cluster().state().self.incarnation, before.incarnation);
}

TEST_F(TestClusterTest, APartitionHealsWithTheMajoritysEntity) {
  EXPECT_EQ(AddThrough(home()), 1);
  EXPECT_EQ(AddThrough(home()), 2);
  cluster_.Partition({home_});
  AwaitDrop(other(), home());
  EXPECT_FALSE(home().cluster().ready());
  EXPECT_EQ(AddThrough(other()), 1);

  cluster_.Heal();
  cluster_.AwaitWhole();
  EXPECT_EQ(AddThrough(home()), 2);
}

TEST_F(TestClusterTest, APausePastTheLeaseEndsTheOldInstance) {
  EXPECT_EQ(AddThrough(home()), 1);
  cluster_.Pause(home_);
  Future<Items> held = StartAdding(home());
  AwaitDrop(other(), home());
  EXPECT_EQ(AddThrough(other()), 1);
  EXPECT_EQ(AddThrough(other()), 2);

  EXPECT_FALSE(held.Ready());
  cluster_.Resume(home_);
  cluster_.AwaitWhole();
  // The old instance would have answered 2.
  const absl::StatusOr<Items> late = held.Wait();
  if (late.ok()) EXPECT_EQ(late->count(), 3);
  EXPECT_EQ(AddThrough(home()), late.ok() ? 4 : 3);
}

TEST_F(TestClusterTest, AShortPauseHoldsMailAndLosesNone) {
  EXPECT_EQ(AddThrough(other()), 1);
  cluster_.Pause(home_);
  for (TestNode* asker : {&home(), &other()}) {
    EXPECT_EQ(AwaitError(StartAdding(*asker, milliseconds(50))).code(),
              absl::StatusCode::kDeadlineExceeded);
  }
  cluster_.Resume(home_);
  EXPECT_EQ(AddThrough(other()), 4);
}

TEST_F(TestClusterTest, ACutHoldsOneDirectionAndADisconnectLosesIt) {
  EXPECT_EQ(AddThrough(other()), 1);
  cluster_.Cut(home_, other_);
  Future<Items> unanswered = StartAdding(other());
  int count = 1;
  Eventually([&] { return AddThrough(home()) > ++count; });

  cluster_.Disconnect(home_, other_);
  EXPECT_EQ(AwaitError(std::move(unanswered)).code(),
            absl::StatusCode::kUnavailable);
}

TEST_F(TestClusterTest, ControlLossSparesMessagesAndDelaySlowsThem) {
  cluster_.SetControlFaults({.loss = 0.2});
  cluster_.Add();
  cluster_.AwaitWhole();

  const int home = cluster_.HomeOf("cart", "alice");
  TestNode& asker = cluster_.node((home + 1) % 4);
  EXPECT_EQ(AddThrough(asker), 1);
  cluster_.SetControlFaults({.loss = 1});
  cluster_.SetDelay(milliseconds(20));
  const Instant start = BootTime();
  EXPECT_EQ(AddThrough(asker), 2);
  EXPECT_GE(BootTime() - start, milliseconds(40));
  Eventually([&] { return !asker.cluster().state().unreachable.empty(); });

  cluster_.SetControlFaults({.loss = 0});
  cluster_.AwaitWhole();
  EXPECT_THAT(cluster_.Logs(),
              ::testing::Not(Contains(HasSubstr("malformed"))));
}

TEST_F(TestClusterTest, APauseHoldsPlainActorsToo) {
  const auto cart = home().system().Spawn<Cart>("plain");
  EXPECT_EQ(Await(cart.Ask(AddItem())).count(), 1);
  cluster_.Pause(home_);
  // The first may still fall in the turn that gave that answer.
  int asked = 1;
  Eventually([&] {
    ++asked;
    return absl::IsDeadlineExceeded(
        cart.Ask(AddItem(), milliseconds(200)).Wait().status());
  });
  cluster_.Resume(home_);
  EXPECT_EQ(Await(cart.Ask(AddItem())).count(), asked + 1);
}

TEST_F(TestClusterTest, ControlPacketsAreRepeatedAndReordered) {
  Mutex mutex;
  std::vector<int> arrived;
  other().remote().ServeControl(
      "count", [&](const std::string&, std::string_view bytes) {
        const Lock lock(mutex);
        arrived.push_back(std::stoi(std::string(bytes)));
      });
  int sent = 0;
  const auto send_until = [&](const std::function<bool()>& seen) {
    Eventually([&] {
      home().remote().SendControl(other().address(), "count",
                                  std::to_string(++sent));
      const Lock lock(mutex);
      return seen();
    });
  };
  const auto repeats = [&] {
    return std::set(arrived.begin(), arrived.end()).size() < arrived.size();
  };
  cluster_.SetControlFaults({.reordering = 0.5});
  send_until([&] { return !std::ranges::is_sorted(arrived); });
  send_until([&] { return !repeats(); });
  cluster_.SetControlFaults({.duplication = 0.5});
  send_until(repeats);
  other().remote().ServeControl("count", nullptr);
}

TEST(TestClusterDriftTest, AClockThatRunsSlowStretchesTheLease) {
  struct Leases : ClusterListener {
    void OnLease(Instant until) override {
      if (until != Instant::min())
        longest = std::max(longest.load(), until - BootTime());
    }
    std::atomic<Duration> longest = Duration::zero();
  } leases[2];
  TestCluster cluster(
      {.nodes = 2, .clock_rates = {1, 0.5}, .set_up = [&](TestNode& node) {
         node.cluster().AddListener(&leases[node.index()]);
       }});
  const Duration drop_after = ClusterOptions().drop_after;
  Eventually([&] { return leases[1].longest.load() > drop_after; });
  EXPECT_LT(leases[0].longest.load(), drop_after);
}

TEST(TestClusterDriftTest, NothingIsLostToDriftAndBadWeatherTogether) {
  TestClusterOptions options = Carts();
  options.clock_rates = {0.95, 1.05, 1, 1.05};
  TestCluster cluster(options);
  cluster.SetControlFaults(
      {.loss = 0.05, .duplication = 0.2, .reordering = 0.2});
  EXPECT_EQ(AddThrough(cluster.AnyNode()), 1);
  cluster.Add();
  cluster.AwaitWhole();
  cluster.Leave(cluster.HomeOf("cart", "alice"));
  EXPECT_EQ(AddThrough(cluster.AnyNode()), 2);
}

TEST(TestClusterHooksTest, RunAtEachStartAndDataIsRemovedAtTheEnd) {
  std::vector<int> started;
  std::string data_dir;
  {
    TestClusterOptions options = Carts(2);
    options.configure = [](int index, TestNodeOptions& node) {
      node.entities[0].options.proxy_only = index == 1;
    };
    options.set_up = [&](TestNode& node) {
      started.push_back(node.index());
      node.system().log().Write(LogLevel::kInfo, "shop", "open");
    };
    TestCluster cluster(options);
    cluster.Restart(1);
    cluster.AwaitWhole();
    EXPECT_EQ(cluster.HomeOf("cart", "alice"), 0);
    EXPECT_EQ(AddThrough(cluster.node(1)), 1);
    EXPECT_THAT(cluster.Logs(), Contains(HasSubstr("node1:2551 shop: open")));
    data_dir = cluster.node(0).options().cluster.data_dir;
    EXPECT_TRUE(std::filesystem::exists(data_dir));
  }
  EXPECT_THAT(started, ElementsAre(0, 1, 1));
  EXPECT_FALSE(std::filesystem::exists(data_dir));
}

TEST(TestClusterMisuseTest, EndsTheTestWithTheCause) {
  TestCluster cluster(Carts(1));
  EXPECT_THAT(FailureOf([&] { cluster.Cut(0, 7); }), HasSubstr("no node 7"));
  EXPECT_THAT(FailureOf([&] { cluster.HomeOf("kart", "alice"); }),
              HasSubstr("kart/alice"));
  EXPECT_THAT(FailureOf([&] { cluster.node(0).Entity("kart", "alice"); }),
              HasSubstr("no entity type kart"));
  cluster.Pause(0);
  EXPECT_THAT(FailureOf([&] { cluster.AwaitWhole(milliseconds(1)); }),
              HasSubstr("node0:2551 is paused"));
  cluster.Crash(0);
  EXPECT_THAT(FailureOf([&] { cluster.Leave(0); }), HasSubstr("not running"));
  EXPECT_THAT(FailureOf([] {
                TestCluster bad({.entities = {{"a/b", Props::Of<Cart>()}}});
              }),
              HasSubstr("Node 0 cannot start"));
}

}  // namespace
}  // namespace troupe::testkit
