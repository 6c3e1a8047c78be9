// The driver, over the in-memory transport and in real time.
#include "troupe/cluster/cluster.h"

#include <chrono>
#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/cluster/test_node.h"
#include "troupe/remote/memory_transport.h"
#include "troupe/testkit/temp_dir.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class Recorder : public ClusterListener {
 public:
  void OnView(const std::shared_ptr<const View>& view, MemberId self) override {
    EXPECT_NE(view->Find(self), nullptr);
    if (std::exchange(self_, self) != self) calls.Add("view");
  }
  void OnLease(Instant until) override {
    const bool leased = until != Instant::min();
    if (std::exchange(leased_, leased) != leased) {
      calls.Add(leased ? "lease" : "no lease");
    }
  }
  void OnLeaving(std::function<void()> done) override {
    calls.Add("leaving");
    leaving.set_value(std::move(done));
  }
  void OnDropped() override { calls.Add("dropped"); }

  Transcript calls;
  std::promise<std::function<void()>> leaving;

 private:
  MemberId self_;
  bool leased_ = false;
};

class Roster : public Actor {
 public:
  using Accepts = Messages<ClusterState, MemberEvent>;

  explicit Roster(Transcript* seen) : seen_(seen) {}

  void On(const ClusterState& state) {
    seen_->Add(absl::StrCat("snapshot of ", state.view->members.size()));
  }
  void On(const MemberEvent& event) {
    constexpr const char* kNames[] = {"joined",  "up",          "leaving",
                                      "removed", "unreachable", "reachable",
                                      "oldest"};
    seen_->Add(absl::StrCat(event.member.address, " ",
                            kNames[static_cast<int>(event.kind)]));
  }

 private:
  Transcript* const seen_;
};

class ClusterTest : public testing::Test {
 protected:
  static std::string Address(int index) {
    return absl::StrCat("n:", index + 1);
  }

  ClusterOptions Options(int index) {
    return {.data_dir = root_.Path(absl::StrCat(index)),
            .seeds = {Address(0)},
            .drop_after = drop_after_};
  }
  Cluster& Create(int index, ClusterOptions options) {
    nodes_[index] =
        std::make_unique<TestNode>(network_.MakeTransport(Address(index)));
    return nodes_[index]->Create(std::move(options));
  }
  Cluster& Create(int index) { return Create(index, Options(index)); }
  // Node 0 is the oldest.
  bool Form(int count) {
    for (int i = 0; i < count; ++i) Create(i).Start();
    return AwaitWhole(nodes_);
  }
  Cluster& cluster(int index) { return *nodes_[index]->cluster; }

  // Tests that need no drop get none, however busy the machine.
  Duration drop_after_ = kPatience;
  testkit::TempDir root_;
  MemoryNetwork network_;
  Recorder recorder_;
  Transcript seen_;
  TestNodes nodes_{3};
};

TEST_F(ClusterTest, MembersSeeWhatEachDeclared) {
  ASSERT_TRUE(Form(1));
  ClusterOptions options = Options(1);
  options.roles = {"backend"};
  options.version = "2.1";
  Create(1, options).DeclareFact("types", "account");
  cluster(1).Start();
  ASSERT_TRUE(AwaitWhole(nodes_));
  const ClusterState state = cluster(0).state();
  const Member* member = state.view->Oldest("backend");
  ASSERT_NE(member, nullptr);
  EXPECT_EQ(member->id, cluster(1).state().self);
  EXPECT_EQ(member->version, "2.1");
  EXPECT_EQ(member->facts.at("types"), "account");
}

TEST_F(ClusterTest, ARunningMemberChangesItsFactsUnlessATermClashes) {
  ASSERT_TRUE(Form(3));
  const MemberId id = cluster(1).state().self;
  const auto seen = [&] { return cluster(2).state().view->Find(id)->facts; };
  ASSERT_EQ(cluster(0).Redeclare({}, {{"the count", "256"}}, kPatience),
            absl::OkStatus());
  EXPECT_THAT(cluster(1)
                  .Redeclare({{"bad", "1"}}, {{"the count", "64"}}, kPatience)
                  .ToString(),
              HasSubstr("the count is 64 here, but 256 on member n:1"));
  ASSERT_EQ(
      cluster(1).Redeclare({{"good", "1"}}, {{"the count", "256"}}, kPatience),
      absl::OkStatus());
  EXPECT_TRUE(Eventually([&] { return seen() == Facts{{"good", "1"}}; }));
  ASSERT_EQ(cluster(1).Redeclare({{"good", ""}}, {}, kPatience),
            absl::OkStatus());
  EXPECT_TRUE(Eventually([&] { return seen().empty(); }));
}

TEST_F(ClusterTest, LeavingWaitsForTheHandOver) {
  Create(0).AddListener(&recorder_);
  cluster(0).Start();
  Create(1).Start();
  ASSERT_TRUE(AwaitWhole(nodes_));
  ASSERT_EQ(cluster(1).RequestLeave(Address(0), kPatience), absl::OkStatus());
  const std::function<void()> done = recorder_.leaving.get_future().get();
  ASSERT_TRUE(Eventually([&] { return !cluster(0).ready(); }));
  const absl::Status early = cluster(0).Leave(100ms);
  EXPECT_TRUE(absl::IsDeadlineExceeded(early));
  EXPECT_THAT(early.ToString(), HasSubstr("handing its work over"));

  done();
  EXPECT_EQ(cluster(0).Leave(kPatience), absl::OkStatus());
  EXPECT_EQ(recorder_.calls.text(),
            "view\nlease\nleaving\nno lease\ndropped\n");
  nodes_[0] = nullptr;
  EXPECT_TRUE(AwaitWhole(nodes_));
}

TEST_F(ClusterTest, ActorsGetASnapshotThenEvents) {
  drop_after_ = 2s;
  ASSERT_TRUE(Form(1));
  cluster(0).Subscribe(nodes_[0]->system.Spawn<Roster>("roster", &seen_));
  Create(1).Start();
  ASSERT_TRUE(seen_.Awaits("n:2 up"));
  ASSERT_TRUE(AwaitWhole(nodes_));
  nodes_[1] = nullptr;
  ASSERT_TRUE(seen_.Awaits("n:2 removed"));
  EXPECT_THAT(seen_.text(), StartsWith("snapshot of 1\nn:2 joined\nn:2 up\n"));
}

TEST_F(ClusterTest, ARestartKeepsTheNodeIdAndTheCluster) {
  ASSERT_TRUE(Form(3));
  const ClusterState before = cluster(1).state();
  for (auto& node : nodes_) node = nullptr;
  ASSERT_TRUE(Form(3));
  const ClusterState after = cluster(1).state();
  EXPECT_EQ(after.view->lineage, before.view->lineage);
  EXPECT_EQ(after.self.node, before.self.node);
  EXPECT_GT(after.self.incarnation, before.self.incarnation);
}

TEST_F(ClusterTest, ACutOffNodeSuspendsThenRejoinsInTheSameProcess) {
  drop_after_ = 2s;
  ASSERT_TRUE(Form(1));
  Create(1).AddListener(&recorder_);
  cluster(1).Start();
  ASSERT_TRUE(AwaitWhole(nodes_));
  network_.Cut(Address(0), Address(1));
  network_.Cut(Address(1), Address(0));
  ASSERT_TRUE(Eventually([&] { return nodes_[0]->Sees(1); }));
  EXPECT_FALSE(cluster(1).ready());
  ASSERT_TRUE(nodes_[1]->log.Awaits("run: troupe down n:1 --node n:2"));
  network_.HealAll();
  ASSERT_TRUE(AwaitWhole(nodes_));
  EXPECT_THAT(recorder_.calls.text(),
              StartsWith("view\nlease\nno lease\ndropped\nview\nlease\n"));
}

TEST_F(ClusterTest, DownLetsALoneSurvivorGoOn) {
  drop_after_ = 2s;
  ASSERT_TRUE(Form(2));
  nodes_[0] = nullptr;
  EXPECT_TRUE(absl::IsNotFound(cluster(1).Down({"n:9"}, kPatience)));
  EXPECT_EQ(cluster(1).Down({Address(0)}, kPatience), absl::OkStatus());
  EXPECT_TRUE(AwaitWhole(nodes_));
}

TEST_F(ClusterTest, ARefusedJoinEndsWithTheReason) {
  Create(0).DeclareTerm("the shard count", "256");
  cluster(0).Start();
  ASSERT_TRUE(AwaitWhole(nodes_));
  Create(1).DeclareTerm("the shard count", "64");
  cluster(1).OnEnd([&](const ClusterState& end) { seen_.Add(end.reason); });
  cluster(1).Start();
  const std::string reason =
      "the shard count is 64 here, but 256 on member n:1";
  EXPECT_THAT(cluster(1).AwaitReady(kPatience).ToString(), HasSubstr(reason));
  EXPECT_TRUE(seen_.Awaits(reason));
}

TEST_F(ClusterTest, ANodeThatCannotStoreGivesUpItsLease) {
  Create(0).AddListener(&recorder_);
  cluster(0).Start();
  ASSERT_TRUE(AwaitWhole(nodes_));
  std::filesystem::remove_all(root_.Path("0"));
  Create(1).Start();
  EXPECT_TRUE(nodes_[0]->log.Awaits("failed: cannot write"));
  EXPECT_EQ(recorder_.calls.text(), "view\nlease\nno lease\ndropped\n");
}

TEST_F(ClusterTest, AWaitingNodeSaysWhyAndLeavesAtOnce) {
  Create(1).Start();
  EXPECT_TRUE(nodes_[1]->log.Awaits("no answer from n:1"));
  EXPECT_TRUE(absl::IsDeadlineExceeded(cluster(1).AwaitReady(1ms)));
  EXPECT_EQ(cluster(1).Leave(kPatience), absl::OkStatus());
}

TEST_F(ClusterTest, AMalformedPacketIsLoggedAndIgnored) {
  ASSERT_TRUE(Form(2));
  nodes_[1]->remote->SendControl(Address(0), "cluster", "\xff\xff\xff");
  EXPECT_TRUE(nodes_[0]->log.Awaits("malformed membership packet from n:2"));
  EXPECT_TRUE(AwaitWhole(nodes_));
}

TEST(ClusterOptions, BadOnesAreNamed) {
  const std::pair<ClusterOptions, const char*> cases[] = {
      {{.seeds = {"no-port"}}, "no-port"},
      {{.seeds = {"a:0"}}, "a:0"},
      {{.seed_dns = "a:1"}, "needs seed_count"},
      {{.seeds = {"a:1"}, .seed_dns = "a:1", .seed_count = 1}, "exclude"},
      {{.seed_count = 3}, "only with seed_dns"},
      {{.min_members = 0}, "min_members"},
      {{.drop_after = 1s}, "drop_after"}};
  for (const auto& [options, cause] : cases) {
    EXPECT_THAT(CheckClusterOptions(options).ToString(), HasSubstr(cause));
  }
}

}  // namespace
}  // namespace troupe
