// Crashes, pauses and broken networks.
#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "tests/sim/scenario.h"

namespace troupe::sim {
namespace {

using namespace std::chrono_literals;
using membership::Packet;
using ::testing::HasSubstr;

// Runs for `duration`. Whether all but `excused` were up the whole time.
bool OthersStayUp(World& world, const std::vector<int>& excused,
                  Duration duration) {
  const auto one_is_not = [&] {
    for (int i = 0; i < world.size(); ++i) {
      if (std::count(excused.begin(), excused.end(), i) == 0 &&
          world.node(i).phase() != NodePhase::kUp) {
        return true;
      }
    }
    return false;
  };
  return !world.RunUntil(one_is_not, duration) && world.status().ok();
}

TEST(Crash, AnyOneNodeIsDroppedInTimeAndNobodyElseNotices) {
  for (const int count : {3, 4, 7}) {
    for (int rank = 0; rank < count; ++rank) {
      Tell(
          [&](World& world) {
            ASSERT_THAT_WORLD(world.Form(count));
            world.RunFor(world.random().Between(0ms, 1s));
            const int victim = ByAge(world, rank);
            world.node(victim).Crash();
            ASSERT_THAT_WORLD(OthersStayUp(world, {victim}, 1700ms));
            EXPECT_THAT(world.node((victim + 1) % count).unreachable(),
                        testing::ElementsAre(world.node(victim).id()));
            ASSERT_THAT_WORLD(OthersStayUp(world, {victim}, 1400ms));
            ASSERT_THAT_WORLD(world.IsWhole());
          },
          {}, 5);
    }
  }
}

TEST(Crash, ASecondNodeDiesJustAfterAccusingTheFirst) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(5));
    const int first = world.random().Below(5);
    int second = -1;
    world.tap = [&](int from, int, const Packet& packet) {
      if (second >= 0 || packet.ask().suspects().empty()) return;
      second = from;
      world.After({}, [&] { world.node(second).Crash(); });
    };
    world.node(first).Crash();
    ASSERT_THAT_WORLD(world.RunUntil([&] { return second >= 0; }, 4s));
    ASSERT_THAT_WORLD(OthersStayUp(world, {first, second}, 4s));
    ASSERT_THAT_WORLD(world.IsWhole());
    EXPECT_EQ(world.view().members.size(), 3);
  });
}

TEST(Crash, TwoNodesSurviveTheYoungerOnesCrash) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(2));
    const int younger = ByAge(world, 1);
    world.node(younger).Crash();
    ASSERT_THAT_WORLD(OthersStayUp(world, {younger}, 4s));
    ASSERT_THAT_WORLD(world.IsWhole());
  });
}

TEST(Crash, ALeaveJustAfterwardsGivesNoVoteToTheDead) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(3));
    const int heir = ByAge(world, 1);
    world.node(ByAge(world, 0)).Leave();
    world.node(heir).Crash();
    ASSERT_THAT_WORLD(world.RunUntilWhole(4s));
  });
}

TEST(Gossip, OldPacketsBringNoRemovedMemberBack) {
  Tell([](World& world) {
    struct Sent {
      int from;
      int to;
      Packet packet;
    };
    std::vector<Sent> old;
    world.tap = [&](int from, int to, const Packet& packet) {
      if (to >= 0) old.push_back({from, to, packet});
    };
    ASSERT_THAT_WORLD(world.Form(5));
    world.node(1).Leave();
    ASSERT_THAT_WORLD(world.RunUntilWhole(1s));
    world.tap = nullptr;

    const View before = world.view();
    for (const Sent& sent : old) {
      if (sent.to == 1) continue;
      world.node(sent.to).Inject(World::AddressOf(sent.from), sent.packet);
    }
    world.RunFor(5s);
    EXPECT_EQ(world.view().members, before.members);
    world.node(5).Start();
    world.node(2).Leave();
    ASSERT_THAT_WORLD(world.RunUntilWhole(1s));
  });
}

TEST(Pause, AShortOneCostsNothingAndALongOneAnIncarnation) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(3));
    const int victim = world.random().Below(3);
    const std::vector<MemberId> before = Ids(world);
    world.node(victim).Pause(2s);
    ASSERT_THAT_WORLD(OthersStayUp(world, {}, 5s));
    EXPECT_EQ(Ids(world), before);

    world.node(victim).Pause(5s);
    ASSERT_THAT_WORLD(OthersStayUp(world, {victim}, 4900ms));
    EXPECT_FALSE(world.node(victim).leased());
    EXPECT_TRUE(IsOut(world, victim));
    ASSERT_THAT_WORLD(world.RunUntilWhole(1s));
    EXPECT_NE(world.node(victim).id(), before[victim]);
  });
}

TEST(Pause, OfEveryNodeDropsNobody) {
  for (const int count : {2, 5}) {
    Tell([&](World& world) {
      ASSERT_THAT_WORLD(world.Form(count));
      const std::vector<MemberId> before = Ids(world);
      for (int i = 0; i < count; ++i) {
        world.node(i).Pause(world.random().Between(20s, 20500ms));
      }
      world.RunFor(25s);
      ASSERT_THAT_WORLD(world.IsWhole());
      EXPECT_EQ(Ids(world), before);
    });
  }
}

TEST(SickNode, OneThatHearsNobodyIsTheOnlyOneToGo) {
  for (const bool leaves : {false, true}) {
    Tell([&](World& world) {
      ASSERT_THAT_WORLD(world.Form(5));
      const int sick = ByAge(world, 0);
      for (int i = 0; i < 5; ++i) world.network().CutOneWay(i, sick);
      ASSERT_THAT_WORLD(OthersStayUp(world, {sick}, 1500ms));
      EXPECT_FALSE(world.node(sick).unreachable().empty());
      if (leaves) world.node(sick).Leave();
      ASSERT_THAT_WORLD(OthersStayUp(world, {sick}, 3200ms));
      EXPECT_TRUE(IsOut(world, sick));
      ASSERT_THAT_WORLD(OthersStayUp(world, {sick}, 20s));
      EXPECT_EQ(world.view().members.size(), 4);
    });
  }
}

TEST(SickNode, AnOldOneWithManyBrokenLinksGoesInPlaceOfItsPeers) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(5));
    const int sick = ByAge(world, 0);
    for (const int rank : {2, 3, 4}) {
      world.network().Cut(sick, ByAge(world, rank));
    }
    const MemberId before = world.node(sick).id();
    ASSERT_THAT_WORLD(OthersStayUp(world, {sick}, 60s));
    EXPECT_EQ(world.view().Find(before), nullptr);
  });
}

TEST(BrokenLink, IsRelayedAroundThenItsYoungerEndGoes) {
  struct Case {
    int count;
    int older;
    int younger;
  };
  for (const Case c : {Case{3, 0, 1}, {3, 1, 2}, {7, 0, 6}, {7, 5, 6}}) {
    Tell(
        [&](World& world) {
          ASSERT_THAT_WORLD(world.Form(c.count));
          const int older = ByAge(world, c.older);
          const int younger = ByAge(world, c.younger);
          const MemberId before = world.node(younger).id();
          world.network().Cut(older, younger);
          ASSERT_THAT_WORLD(OthersStayUp(world, {}, 10s));
          ASSERT_THAT_WORLD(OthersStayUp(world, {younger}, 120s));
          // With no backoff it would have been dropped nine times.
          EXPECT_THAT(world.node(younger).id().incarnation - before.incarnation,
                      testing::AllOf(testing::Ge(2), testing::Le(6)));
          world.network().Heal();
          ASSERT_THAT_WORLD(world.RunUntilWhole(4s));
        },
        {}, 4);
  }
}

TEST(Partition, TheMinoritySuspendsThenRejoins) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(5));
    const std::vector<int> minority = {ByAge(world, 0), ByAge(world, 1)};
    world.Partition(minority);
    ASSERT_THAT_WORLD(OthersStayUp(world, minority, 10s));
    EXPECT_EQ(world.view().members.size(), 3);
    EXPECT_EQ(world.node(minority[0]).phase(), NodePhase::kSuspended);
    world.network().Heal();
    ASSERT_THAT_WORLD(world.RunUntilWhole(1s));
  });
}

// The old voters must grant nothing after they accept, and the new one must
// wait out what they granted before.
TEST(Partition, AtAChangeOfVotersNoOldLeaseOutlivesADrop) {
  int drops = 0;
  Tell(
      [&](World& world) {
        ASSERT_THAT_WORLD(world.Form(3));
        const int heir = ByAge(world, 0);
        const int victim = ByAge(world, 1);
        world.RunFor(1s);
        world.network().CutOneWay(victim, heir);
        world.RunFor(world.random().Between(0ms, 450ms));
        world.tap = [&](int from, int, const Packet&) {
          if (from == heir && world.view().voters.size() == 1) {
            world.Partition({heir});
          }
        };
        world.node(ByAge(world, 2)).Leave();
        world.RunFor(5s);
        drops += IsOut(world, victim);
      },
      {}, 100);
  EXPECT_GT(drops, 0);
}

TEST(Partition, WithNoMajorityNobodyIsDropped) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(3));
    const std::vector<MemberId> before = Ids(world);
    world.Partition({0});
    world.Partition({1});
    world.RunFor(30s);
    world.network().Heal();
    // One link is slower to come back than the others.
    world.Partition({2});
    world.RunFor(700ms);
    world.network().Heal();
    world.RunFor(5s);
    ASSERT_THAT_WORLD(world.IsWhole());
    EXPECT_EQ(Ids(world), before);
  });
}

TEST(LostMajority, SurvivorsWaitForTheCommandThatTheyPrint) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(5));
    std::vector<std::string> gone;
    for (const Member& member : world.view().members) {
      if (member.address < "n3") gone.push_back(member.address);
    }
    for (int i = 0; i < 3; ++i) world.node(i).Crash();
    world.RunFor(60s);
    EXPECT_EQ(world.node(3).phase(), NodePhase::kSuspended);
    EXPECT_THAT(world.node(3).reason(),
                testing::EndsWith("troupe down " + gone[0] + " " + gone[1] +
                                  " " + gone[2] + " --node n3:1"));
    EXPECT_THAT(
        world.node(3).Order(Packet::Order::DOWN, {"n0:1", "n1:1"}).ToString(),
        HasSubstr("n2:1 may still be running"));

    // The operator runs it on both survivors.
    for (const int i : {3, 4}) {
      ASSERT_TRUE(world.node(i).Order(Packet::Order::DOWN, gone).ok());
    }
    ASSERT_THAT_WORLD(world.RunUntilWhole(4s));
    // The old majority comes back, and must not revive the old cluster.
    ASSERT_THAT_WORLD(world.Form(5));
    EXPECT_EQ(world.history().lineages(), 2);
  });
}

TEST(LostMajority, TheCommandMayComeBeforeTheLeaseRunsOut) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(2));
    const int older = ByAge(world, 0);
    world.node(older).Crash();
    ASSERT_TRUE(world.node(1 - older)
                    .Order(Packet::Order::DOWN, {World::AddressOf(older)})
                    .ok());
    ASSERT_THAT_WORLD(world.RunUntilWhole(8s));
  });
}

}  // namespace
}  // namespace troupe::sim
