// Founding, joining, leaving and restarting.
#include <chrono>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "tests/sim/scenario.h"

namespace troupe::sim {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

// Nodes from `first` up to `end` leave at one moment.
bool LeaveTogether(World& world, int first, int end) {
  for (int i = first; i < end; ++i) world.node(i).Leave();
  return world.RunUntil(
      [&] {
        for (int i = first; i < end; ++i) {
          if (world.node(i).running()) return false;
        }
        return true;
      },
      500ms);
}

TEST(Redeclaring, OfTwoClashingTermsOnlyOneIsEverShown) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(5));
    const std::vector<MemberId> ids = Ids(world);
    world.node(3).Redeclare({}, {{"shards", "64"}});
    world.node(4).Redeclare({}, {{"shards", "256"}});
    world.node(1).Redeclare({{"types", "cart"}}, {});
    world.RunFor(2s);
    EXPECT_EQ(world.view().Find(ids[1])->facts.at("types"), "cart");
    EXPECT_EQ(world.view().Find(ids[3])->terms.count("shards") +
                  world.view().Find(ids[4])->terms.count("shards"),
              1);
    const uint64_t number = world.view().number;
    world.RunFor(2s);
    EXPECT_EQ(world.view().number, number);
    EXPECT_EQ(Ids(world), ids);
  });
}

TEST(Founding, ThreeSeedsAreUpSoonAfterTheirWait) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(3));
    EXPECT_LT(world.now(), 700ms);
    EXPECT_EQ(world.view().Oldest()->address, World::AddressOf(0));
    EXPECT_EQ(world.view().voters.size(), 3);
  });
}

TEST(Founding, ANodeWithNoSeedsFoundsAtOnce) {
  Tell(
      [](World& world) {
        world.node(0).Start();
        EXPECT_EQ(world.node(0).phase(), NodePhase::kUp);
        world.node(0).Crash();
        world.node(0).Start();
        EXPECT_EQ(world.node(0).phase(), NodePhase::kUp);
        EXPECT_EQ(world.history().lineages(), 1);
      },
      {.seeds = 0});
}

TEST(Founding, AMinorityOfSeedsWaitsAndSaysForWhom) {
  Tell([](World& world) {
    for (const int i : {1, 3, 4}) world.node(i).Start();
    world.RunFor(20s);
    EXPECT_EQ(world.history().lineages(), 0);
    EXPECT_THAT(world.node(1).reason(), HasSubstr("no answer from n0:1, n2:1"));
    world.node(2).Start();
    ASSERT_THAT_WORLD(world.RunUntilWhole(3s));
  });
}

TEST(Founding, APartialDnsAnswerJoinsButNeverFounds) {
  Tell(
      [](World& world) {
        for (int i = 0; i < 4; ++i) {
          world.node(i).options.seed_dns = "seeds.test:1";
          world.node(i).options.seed_count = 3;
          world.node(i).Start();
          world.node(i).SetSeeds({"n0:1", "n1:1"});
        }
        world.RunFor(20s);
        EXPECT_EQ(world.history().lineages(), 0);
        EXPECT_THAT(world.node(0).reason(), HasSubstr("2 of the 3 addresses"));
        world.node(1).SetSeeds({"n0:1", "n1:1", "n2:1"});
        ASSERT_THAT_WORLD(world.RunUntilWhole(2s));
      },
      {.seeds = 0});
}

TEST(Founding, TheFirstSeedRejoinsASlowClusterWithOrWithoutItsDisk) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(3));
    for (const bool wipe : {false, true}) {
      world.node(0).Crash();
      if (wipe) world.node(0).Wipe();
      world.node(1).Pause(8s);
      world.node(2).Pause(8s);
      world.node(0).Start();
      ASSERT_THAT_WORLD(world.RunUntilWhole(15s));
    }
    EXPECT_EQ(world.history().lineages(), 1);
  });
}

TEST(Founding, FreshSeedsAreFoundByTheRunningCluster) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(5));
    ASSERT_THAT_WORLD(LeaveTogether(world, 0, 3));
    world.RunFor(5s);
    for (int i = 0; i < 3; ++i) world.node(i).Wipe();
    ASSERT_THAT_WORLD(world.Form(5));
    EXPECT_EQ(world.history().lineages(), 1);
  });
}

TEST(Founding, TwoClustersFoundedApartBecomeOne) {
  Tell(
      [](World& world) {
        ASSERT_THAT_WORLD(world.Form(6));
        ASSERT_THAT_WORLD(LeaveTogether(world, 0, 3));
        world.Partition({0, 1, 2});
        for (int i = 0; i < 3; ++i) {
          world.node(i).Wipe();
          world.node(i).Start();
        }
        world.RunFor(5s);
        ASSERT_EQ(world.history().lineages(), 2);
        world.network().Heal();
        ASSERT_THAT_WORLD(world.RunUntilWhole(10s));
      },
      {.check_leases = false});
}

TEST(Joining, MembersWaitForTheMinimumOnlyOnce) {
  Tell([](World& world) {
    for (int i = 0; i < 4; ++i) world.node(i).options.min_members = 4;
    for (int i = 0; i < 3; ++i) world.node(i).Start();
    world.RunFor(5s);
    EXPECT_EQ(world.node(0).reason(), "waiting for 4 members; there are 3");
    for (const Member& member : world.view().members) {
      EXPECT_EQ(member.status, MemberStatus::kJoining);
    }
    ASSERT_THAT_WORLD(world.Form(4));
    ASSERT_THAT_WORLD(LeaveTogether(world, 2, 4));
    ASSERT_THAT_WORLD(world.Form(3));
  });
}

TEST(Joining, ADifferentTermIsRefusedUntilTheWholeClusterRestarts) {
  Tell([](World& world) {
    for (int i = 0; i < 3; ++i) world.node(i).options.terms["shards"] = "256";
    ASSERT_THAT_WORLD(world.Form(3));
    for (int i = 0; i < 4; ++i) world.node(i).options.terms["shards"] = "64";
    world.node(0).Crash();
    for (const int i : {0, 3}) {
      world.node(i).Start();
      ASSERT_THAT_WORLD(
          world.RunUntil([&] { return !world.node(i).running(); }, 2s));
      EXPECT_EQ(world.node(i).phase(), NodePhase::kFailed);
      EXPECT_THAT(world.node(i).reason(),
                  HasSubstr("shards is 64 here, but 256 on member n"));
    }
    ASSERT_THAT_WORLD(world.RunUntilWhole(1s));
    world.node(1).Crash();
    world.node(2).Crash();
    world.RunFor(1s);
    ASSERT_THAT_WORLD(world.Form(4));
  });
}

TEST(Joining, VotersAreSpreadOverZones) {
  Tell([](World& world) {
    for (int i = 0; i < 9; ++i) {
      world.node(i).options.zone = i < 7 ? "a" : absl::StrCat(i);
    }
    ASSERT_THAT_WORLD(world.Form(7));
    ASSERT_THAT_WORLD(world.Form(9));
    EXPECT_EQ(world.view().voters.size(), 5);
    EXPECT_TRUE(world.view().IsVoter(world.node(7).id().node));
    EXPECT_TRUE(world.view().IsVoter(world.node(8).id().node));
    EXPECT_TRUE(world.view().IsVoter(world.view().Oldest()->id.node));
  });
}

TEST(Restarting, TheTwentiethRestartIsAsQuickAsTheFirst) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(4));
    for (int restart = 0; restart < 20; ++restart) {
      Node& node = world.node(restart < 12 ? 0 : restart % 4);
      const MemberId before = node.id();
      node.Crash();
      node.Start();
      ASSERT_THAT_WORLD(world.RunUntilWhole(600ms));
      EXPECT_EQ(world.view().Find(before), nullptr);
      EXPECT_EQ(node.id().node, before.node);
    }
  });
}

TEST(Restarting, ANewNodeAtAnOldAddressWaitsForTheDrop) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(4));
    world.node(3).Crash();
    world.node(3).Wipe();
    world.node(3).Start();
    world.RunFor(1s);
    EXPECT_THAT(world.node(3).reason(), HasSubstr("to be dropped"));
    ASSERT_THAT_WORLD(world.RunUntilWhole(3s));
  });
}

TEST(Restarting, EveryAddressChanges) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(7));
    for (int i = 0; i < 7; ++i) world.node(i).Crash();
    // The youngest become the seeds, and most take over another's address.
    std::vector<int> by_age;
    for (int rank = 6; rank >= 0; --rank) by_age.push_back(ByAge(world, rank));
    for (int i = 0; i < 7; ++i) {
      world.node(by_age[i]).MoveTo(World::AddressOf(i + 2));
      world.node(i).options.seeds = {"n2:1", "n3:1"};
    }
    const Duration start = world.now();
    ASSERT_THAT_WORLD(world.Form(7));
    EXPECT_LT(world.now() - start, 2s);
    EXPECT_EQ(world.history().lineages(), 1);
  });
}

TEST(Leaving, AllAtOnceThenARestart) {
  for (const int count : {2, 3, 7}) {
    Tell([&](World& world) {
      for (int round = 0; round < 3; ++round) {
        ASSERT_THAT_WORLD(world.Form(count));
        ASSERT_THAT_WORLD(LeaveTogether(world, 0, count));
        for (int i = 0; i < count; ++i) {
          EXPECT_EQ(world.node(i).phase(), NodePhase::kLeft);
          EXPECT_FALSE(world.node(i).disk().holding);
        }
      }
    });
  }
}

TEST(Leaving, ARollingRestartSuspendsNobody) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(3));
    for (int turn = 0; turn < 9; ++turn) {
      Node& node = world.node(turn % 3);
      const auto others_serve_until = [&](auto done) {
        return world.RunUntil(
            [&] {
              for (const int next : {1, 2}) {
                EXPECT_EQ(world.node((turn + next) % 3).phase(),
                          NodePhase::kUp);
              }
              return done();
            },
            200ms);
      };
      node.Leave();
      ASSERT_THAT_WORLD(others_serve_until([&] { return !node.running(); }));
      node.Start();
      ASSERT_THAT_WORLD(others_serve_until([&] { return world.IsWhole(); }));
    }
  });
}

TEST(Leaving, ScalesUpAndDownOverOldDataDirectories) {
  Tell([](World& world) {
    ASSERT_THAT_WORLD(world.Form(3));
    ASSERT_THAT_WORLD(world.Form(10));
    ASSERT_THAT_WORLD(LeaveTogether(world, 2, 10));
    ASSERT_THAT_WORLD(world.RunUntilWhole(100ms));
    ASSERT_THAT_WORLD(LeaveTogether(world, 0, 2));
    ASSERT_THAT_WORLD(world.Form(3));
    ASSERT_THAT_WORLD(world.Form(10));
    EXPECT_EQ(world.history().lineages(), 2);
  });
}

TEST(Leaving, ANodeThatCrashedBeforeTheClusterEndedComesBack) {
  for (const bool comes_first : {true, false}) {
    Tell([&](World& world) {
      ASSERT_THAT_WORLD(world.Form(3));
      world.node(2).Crash();
      ASSERT_THAT_WORLD(world.RunUntilWhole(5s));
      ASSERT_THAT_WORLD(LeaveTogether(world, 0, 2));
      if (!comes_first) {
        ASSERT_THAT_WORLD(world.Form(2));
      }
      world.node(2).Start();
      world.RunFor(1s);
      ASSERT_THAT_WORLD(world.Form(3));
    });
  }
}

TEST(Leaving, AnyMemberCanSendAnotherAway) {
  Tell([](World& world) {
    using Order = membership::Packet::Order;
    ASSERT_THAT_WORLD(world.Form(5));
    EXPECT_TRUE(absl::IsNotFound(world.node(4).Order(Order::LEAVE, {"x:1"})));
    ASSERT_TRUE(world.node(4).Order(Order::LEAVE, {"n0:1"}).ok());
    ASSERT_TRUE(world.node(4).Order(Order::DOWN, {"n1:1"}).ok());
    world.RunFor(500ms);
    EXPECT_EQ(world.node(0).phase(), NodePhase::kLeft);
    EXPECT_EQ(world.node(1).phase(), NodePhase::kDowned);
    ASSERT_THAT_WORLD(world.IsWhole());
  });
}

}  // namespace
}  // namespace troupe::sim
