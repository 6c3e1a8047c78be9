#include <algorithm>
#include <memory>
#include <string>
#include <tuple>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/sim/chaos.h"
#include "tests/sim/node.h"
#include "tests/sim/sharding_model.h"
#include "tests/sim/world.h"

namespace troupe::sim {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

absl::Status RunWithSharding(uint64_t seeds, ChaosOptions chaos,
                             ShardingModelOptions model = {}) {
  model.lossless = !chaos.faults;
  chaos.plugin = [&] { return std::make_unique<ShardingModel>(model); };
  return RunSeeds(seeds, [&](uint64_t seed) { return RunChaos(seed, chaos); });
}

TEST(ShardingChaos, OneOwnerAndAHomeForEveryShard) {
  EXPECT_EQ(RunWithSharding(2000, {}), absl::OkStatus());
}

TEST(ShardingChaos, JoinsAndLeavesLoseAndReorderNothing) {
  EXPECT_EQ(RunWithSharding(500, {.faults = false}), absl::OkStatus());
}

TEST(ShardingChaos, WithoutTheLeaseWaitTwoOwnersAreCaught) {
  const absl::Status status =
      RunWithSharding(2000, {.lease_wait = false, .check_leases = false});
  EXPECT_THAT(std::string(status.message()), HasSubstr("two owners"));
}

TEST(ShardingChaos, TypesMayBeDeclaredAtAnyTime) {
  const ShardingModelOptions late = {.declare_within = 3s};
  EXPECT_EQ(RunWithSharding(200, {}, late), absl::OkStatus());
  EXPECT_EQ(RunWithSharding(100, {.faults = false}, late), absl::OkStatus());
}

ShardingModelOptions Singleton() {
  return {.entities = {.shards = 1, .buffer_limit = 40}, .singleton = true};
}

TEST(SingletonChaos, NeverTwoAndInTheEndOnTheOldest) {
  EXPECT_EQ(RunWithSharding(400, {}, Singleton()), absl::OkStatus());
}

TEST(SingletonChaos, GracefulMovesKeepStateAndMessages) {
  EXPECT_EQ(RunWithSharding(200, {.faults = false}, Singleton()),
            absl::OkStatus());
}

TEST(SingletonStory, IsOnTheOldestWithTheRoleWithinFiveSecondsOfACrash) {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    ShardingModelOptions options = Singleton();
    options.entities.role = "backend";
    ShardingModel model(options);
    World world(seed, {.plugin = &model});
    for (const int i : {1, 2, 4}) world.node(i).options.roles = {"backend"};
    ASSERT_TRUE(world.Form(5));
    for (int crashes = 0; crashes < 2; ++crashes) {
      world.RunFor(2s);
      const Member home = *world.view().Oldest("backend");
      ASSERT_EQ(model.Loads()[home.address], 1);
      for (int i = 0; i < 5; ++i) {
        if (world.node(i).running() && world.node(i).id() == home.id) {
          world.node(i).Crash();
        }
      }
      ASSERT_TRUE(world.RunUntil([&] { return model.CheckRouted().ok(); }, 5s))
          << model.CheckRouted();
    }
  }
}

// A scripted story, by default of 60 shards under a load that loses nothing.
class ShardingStory : public testing::Test {
 protected:
  // Runs until every node routes to every shard's one home, and returns how
  // long that took.
  Duration AwaitRouted(Duration limit = 20s) {
    const Duration start = world_.now();
    EXPECT_TRUE(world_.RunUntil(
        [&] { return world_.IsWhole() && model_.CheckRouted().ok(); }, limit))
        << model_.CheckRouted() << "\n"
        << world_.Describe();
    return world_.now() - start;
  }

  void Form(int count) {
    ASSERT_TRUE(world_.Form(count)) << world_.Describe();
    world_.RunFor(1s);
    AwaitRouted();
  }

  // About a quarter of the shards are in a slow handler at any time.
  void FormWithSlowHandlers() {
    model_.options.send_every = 10ms;
    model_.options.slow_handler = 5s;
    Form(3);
    world_.RunFor(20s);
  }

  Duration Leave(int index) {
    const Duration start = world_.now();
    world_.node(index).Leave();
    EXPECT_TRUE(
        world_.RunUntil([&] { return !world_.node(index).running(); }, 60s))
        << world_.Describe();
    return world_.now() - start;
  }

  void ExpectSettled() {
    model_.Calm();
    EXPECT_TRUE(
        world_.RunUntil([&] { return model_.CheckSettled().ok(); }, 60s))
        << model_.CheckSettled() << "\n"
        << world_.Describe();
  }

  int Oldest() {
    int index = 0;
    while (world_.node(index).id() != world_.view().Oldest()->id) ++index;
    return index;
  }

  uint64_t Sum(uint64_t ShardHistory::* field) const {
    uint64_t sum = 0;
    for (const ShardHistory& shard : model_.shards) sum += shard.*field;
    return sum;
  }

  int Load(int index) { return model_.Loads()[World::AddressOf(index)]; }

  ShardingModel model_{{.entities = {.shards = 60},
                        .lossless = true,
                        .send_every = 2ms,
                        .slow_handler = 2ms}};
  World world_{1, {.plugin = &model_}};
};

TEST_F(ShardingStory, ThreeNodesAreBalancedWithinASecondOfStarting) {
  for (int i = 0; i < 3; ++i) world_.node(i).Start();
  world_.RunFor(1s);
  EXPECT_EQ(model_.CheckRouted(), absl::OkStatus());
  EXPECT_THAT((std::vector{Load(0), Load(1), Load(2)}),
              ElementsAre(20, 20, 20));
}

TEST_F(ShardingStory, ASettledClusterSendsNothing) {
  Form(3);
  ExpectSettled();
  const uint64_t packets = model_.packets;
  world_.RunFor(60s);
  EXPECT_EQ(model_.packets, packets);
}

TEST_F(ShardingStory, AJoinMovesOnlyTheJoinersShare) {
  Form(3);
  const uint64_t starts = Sum(&ShardHistory::starts);
  world_.node(3).Start();
  world_.RunFor(2s);
  ExpectSettled();
  EXPECT_EQ(Sum(&ShardHistory::starts) - starts, 15);
}

TEST_F(ShardingStory, NoMoreShardsPauseAtOnceThanTheLimit) {
  model_.options.entities.max_moves = 4;
  Form(3);
  model_.most_closed = 0;
  Leave(1);
  ExpectSettled();
  EXPECT_EQ(model_.most_closed, 4);
}

TEST_F(ShardingStory, FewerShardsPauseAtOnceAsTheyFillWithEntities) {
  Form(5);
  for (const auto [leaver, size, at_once] :
       {std::tuple(4, 1, 12), {3, 5000, 3}, {2, 100'000, 1}}) {
    model_.options.shard_size = size;
    model_.most_closed = 0;
    Leave(leaver);
    AwaitRouted();
    EXPECT_EQ(model_.most_closed, at_once) << "with shards of " << size;
  }
  ExpectSettled();
}

TEST_F(ShardingStory, ALargeShardGetsLongerToDrain) {
  model_.options.shard_size = 100'000;
  model_.options.send_every = 10ms;
  model_.options.slow_handler = 1s;
  Form(3);
  world_.RunFor(5s);
  const uint64_t call_offs = Sum(&ShardHistory::call_offs);
  Leave(0);
  EXPECT_EQ(Sum(&ShardHistory::call_offs), call_offs);
}

TEST(ShardingScale, AnEighthOfManyShardsMoveAtOnce) {
  ShardingModel model({.entities = {.shards = 800}, .send_every = 0s});
  World world(1, {.plugin = &model});
  ASSERT_TRUE(world.Form(3));
  world.RunFor(2s);
  model.most_closed = 0;
  world.node(2).Leave();
  ASSERT_TRUE(world.RunUntil([&] { return !world.node(2).running(); }, 20s));
  EXPECT_EQ(model.most_closed, 100);
}

TEST_F(ShardingStory, WhenTheCoordinatorDiesOnlyItsOwnShardsPause) {
  model_.options.lossless = false;
  Form(3);
  model_.most_closed = 0;
  const uint64_t starts = Sum(&ShardHistory::starts);
  world_.node(Oldest()).Crash();
  EXPECT_LT(AwaitRouted(), 5s);
  ExpectSettled();
  EXPECT_EQ(model_.most_closed, 20);
  EXPECT_EQ(Sum(&ShardHistory::starts) - starts, 20);
}

TEST_F(ShardingStory, TheCoordinatorMayDieAtAnyStepOfAMove) {
  // Its last updates arrive late, after its successor has begun.
  for (Duration delay = 0ms; delay < 40ms; delay += 1ms) {
    ShardingModel model({.send_every = 20ms});
    World world(delay.count(), {.plugin = &model});
    ASSERT_TRUE(world.Form(5));
    world.RunFor(1s);
    const MemberId oldest = world.view().Oldest()->id;
    world.network().weather.straggler_percent = 10;
    world.node(4).Leave();
    world.RunFor(delay);
    for (int i = 0; i < 4; ++i) {
      if (world.node(i).id() == oldest) world.node(i).Crash();
    }
    world.network().weather = {};
    world.RunFor(9s);
    model.Calm();
    ASSERT_TRUE(world.RunUntil([&] { return model.CheckSettled().ok(); }, 20s))
        << model.CheckSettled() << "\n"
        << world.Describe();
  }
}

TEST_F(ShardingStory, SlowHandlersDelayAMoveButItEnds) {
  model_.options.entities_ask = false;
  FormWithSlowHandlers();
  Leave(0);
  Leave(1);
  ExpectSettled();
  EXPECT_GT(Sum(&ShardHistory::call_offs), 0);
  EXPECT_EQ(Sum(&ShardHistory::narrowings), 0);
  EXPECT_EQ(model_.dead_letters, 0);
}

TEST_F(ShardingStory, AStallAmongEntitiesThatAskHushesEveryGateBriefly) {
  FormWithSlowHandlers();
  world_.node(0).Leave();
  ASSERT_TRUE(world_.RunUntil([&] { return model_.Hushed(); }, 1s));
  EXPECT_TRUE(world_.RunUntil([&] { return !model_.Hushed(); }, 1400ms));
  for (const ShardHistory& shard : model_.shards)
    EXPECT_GT(shard.narrowings, 0);
  ExpectSettled();
  EXPECT_EQ(model_.dead_letters, 0);
}

// Large shards pause between tries for longer than a hush lasts.
TEST_F(ShardingStory, TheShardThatBroughtOnAHushMovesInIt) {
  model_.options.entities.shards = 3;
  model_.shards.resize(3);
  model_.options.shard_size = 50'000;
  model_.options.slow_handler = 1ms;
  model_.options.send_every = 50ms;
  Form(3);
  model_.options.drains_need_a_hush = true;
  const uint64_t call_offs = Sum(&ShardHistory::call_offs);
  Leave(0);
  EXPECT_EQ(Sum(&ShardHistory::call_offs), call_offs + 1);
}

TEST_F(ShardingStory, TheAsksOfEarlierMovesBringOnNoHush) {
  model_.options.send_every = 5ms;
  model_.options.slow_handler = 1ms;
  Form(4);
  Leave(3);
  model_.options.entities_ask = false;
  model_.options.slow_handler = 5s;
  world_.RunFor(20s);
  Leave(2);
  EXPECT_GT(Sum(&ShardHistory::call_offs), 0);
  EXPECT_EQ(Sum(&ShardHistory::narrowings), 0);
}

TEST_F(ShardingStory, AHushDoesNotWaitForADeadCoordinatorsHeir) {
  model_.options.lossless = false;
  FormWithSlowHandlers();
  const int oldest = Oldest();
  world_.node((oldest + 1) % 3).Leave();
  ASSERT_TRUE(world_.RunUntil([&] { return model_.Hushed(); }, 1s));
  world_.RunFor(5ms);
  world_.node(oldest).Crash();
  ASSERT_TRUE(model_.Hushed());
  EXPECT_TRUE(world_.RunUntil([&] { return !model_.Hushed(); }, 2s));
}

// An overloaded machine looks the same to the coordinator.
TEST_F(ShardingStory, SlowLinksAreNotTakenForStuckEntities) {
  model_.options.entities.shards = 256;
  model_.shards.resize(256);
  Form(4);
  for (const Duration delay : {25ms, 40ms, 60ms, 90ms}) {
    world_.network().weather = {.min_delay = delay / 4, .max_delay = delay};
    EXPECT_LT(Leave(3), 8s) << FormatDuration(delay);
    world_.network().weather = {};
    world_.node(3).Start();
    world_.RunFor(5s);
    AwaitRouted();
  }
  ExpectSettled();
  EXPECT_EQ(model_.dead_letters, 0);
}

TEST_F(ShardingStory, ARollingRestartLosesNothingAndWaitsForNoTimeout) {
  Form(3);
  for (int i = 0; i < 3; ++i) {
    EXPECT_LT(Leave(i), 1s);
    world_.node(i).Start();
    AwaitRouted();
  }
  ExpectSettled();
  EXPECT_FALSE(model_.emptied);
  EXPECT_EQ(model_.dead_letters, 0);
  EXPECT_EQ(Sum(&ShardHistory::call_offs), 0);
}

TEST_F(ShardingStory, MovesLoseNothingWhenControlPacketsDo) {
  Form(3);
  world_.network().weather = {.loss_percent = 20, .duplicate_percent = 20};
  for (int i = 0; i < 3; ++i) {
    world_.node(i + 3).Start();
    Leave(i);
  }
  world_.network().weather = {};
  ExpectSettled();
  EXPECT_FALSE(model_.emptied);
}

TEST_F(ShardingStory, WhatOverflowsTheBufferIsReported) {
  model_.options.entities.buffer_limit = 1;
  Form(3);
  const uint64_t before = model_.dead_letters;
  Leave(2);
  ExpectSettled();
  EXPECT_GT(model_.dead_letters, before);
}

TEST_F(ShardingStory, AllNodesLeavingAtOnceEndPromptly) {
  Form(5);
  for (int i = 0; i < 5; ++i) world_.node(i).Leave();
  EXPECT_TRUE(world_.RunUntil([&] { return model_.processes.empty(); }, 1s))
      << world_.Describe();
  EXPECT_EQ(model_.handled + model_.dead_letters, model_.sent);
}

TEST_F(ShardingStory, AProxyRoutesAndCoordinatesButHostsNothing) {
  Form(3);
  model_.options.configure = [](const std::string&, ClusterOptions&,
                                EntityOptions& entities) {
    entities.proxy_only = true;
  };
  world_.node(3).Start();
  AwaitRouted();
  model_.options.configure = nullptr;
  for (int i = 0; i < 3; ++i) {
    Leave(i);
    world_.node(i).Start();
    AwaitRouted();
  }
  ExpectSettled();
  EXPECT_EQ(Oldest(), 3);
  EXPECT_EQ(Load(3), 0);
}

TEST_F(ShardingStory, AnUpgradeMovesShardsOnlyToTheNewVersion) {
  for (int i = 0; i < 3; ++i) world_.node(i).options.version = "1.9";
  Form(3);
  world_.node(3).options.version = "1.10";
  world_.node(3).Start();
  world_.RunFor(2s);
  Leave(0);
  world_.RunFor(2s);
  EXPECT_THAT((std::vector{Load(1), Load(2), Load(3)}),
              ElementsAre(15, 15, 30));
}

TEST(ShardingAtScale, AThousandNodesBalanceAndFailOver) {
  constexpr int kNodes = 1000;
  ShardingModel model({.entities = {.shards = kNodes}, .send_every = 0s});
  World world(1, {.plugin = &model});
  const auto settled = [&] {
    return world.IsWhole() && model.CheckSettled().ok();
  };
  for (int i = 0; i < kNodes; ++i) world.node(i).Start();
  ASSERT_TRUE(world.RunUntil(settled, 30s)) << model.CheckSettled();
  RecordProperty("formed_and_balanced", FormatDuration(world.now()));

  const Duration crashed = world.now();
  for (int i = 0; i < kNodes; ++i) {
    if (world.node(i).id() == world.view().Oldest()->id) world.node(i).Crash();
  }
  ASSERT_TRUE(world.RunUntil([&] { return model.CheckRouted().ok(); }, 6s))
      << model.CheckRouted();
  RecordProperty("failed_over", FormatDuration(world.now() - crashed));
}

}  // namespace
}  // namespace troupe::sim
