// Entities while the cluster stands still.
#include <atomic>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "tests/sharding/fixture.h"

namespace troupe::test::sharding {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

std::string Text(const absl::Status& status) { return status.ToString(); }

TEST_F(ShardingTest, EveryNodeReachesTheSameEntity) {
  Form(3);
  for (int id = 0; id < 50; ++id) {
    for (int via = 0; via < 3; ++via) {
      ASSERT_TRUE(
          node(via).Get(std::to_string(id)).Ask(Bump(), kPatience).Wait().ok());
    }
    EXPECT_EQ(node(0).Read(std::to_string(id)).count(), 3);
  }
  EXPECT_EQ(observer_.Live(), 50);
}

TEST_F(ShardingTest, AnyTextIsAnIdAndHasAPath) {
  entity_options_.shard_of = [](std::string_view id) { return id.size(); };
  Form(2);
  for (const std::string& id : std::vector<std::string>{
           "..", "$a", "*", "a/b?c#d%41", "é €", std::string("a\0b", 3),
           std::string(kMaxEntityIdBytes, '/')}) {
    for (int via = 0; via < 2; ++via) {
      const AnyRef ref = node(via).Get(id);
      EXPECT_EQ(node(via).system->Resolve(ref.Path()).value(), ref);
      EXPECT_EQ(node(via).Read(id).id(), id);
    }
  }
  EXPECT_EQ(node(0).Get("a/b").Path(), "/entity/tally/a%2Fb");
  EXPECT_EQ(node(0).Read("a/b").path(), "/user/sharding/tally/3/a%2Fb");
}

TEST_F(ShardingTest, ABadIdTypeOrPathNamesItsFault) {
  Form(1);
  const auto asked = [](const AnyRef& ref) {
    const absl::Status status = ref.Ask(Read()).Wait().status();
    EXPECT_EQ(OutcomeOf(status), Outcome::kNotDelivered);
    return Text(status);
  };
  EXPECT_THAT(asked(node(0).Get("")), HasSubstr("empty"));
  EXPECT_THAT(asked(node(0).Get("\xff")), HasSubstr("UTF-8"));
  EXPECT_THAT(asked(node(0).Get(std::string(1025, 'x'))), HasSubstr("1024"));
  EXPECT_THAT(asked(node(0).sharding->Of("taly").Get("a")),
              HasSubstr("\"taly\": this node has tally"));

  const auto resolved = [&](std::string_view path) {
    return Text(node(0).system->Resolve(path).status());
  };
  EXPECT_THAT(resolved("/entity/tally"), HasSubstr("/entity/TYPE/ID"));
  EXPECT_THAT(resolved("/entity/tally/a/b"), HasSubstr("%2F"));
  EXPECT_THAT(resolved("/entity/tally/%ff"), HasSubstr("UTF-8"));
  EXPECT_THAT(resolved("/entity/taly/a"), HasSubstr("unknown entity type"));
  EXPECT_TRUE(
      absl::IsNotFound(node(0).sharding->ListShards("taly").Wait().status()));
}

TEST_F(ShardingTest, AnIdOnWhichTheShardFunctionThrowsFailsAlone) {
  entity_options_.shard_of = [](std::string_view id) {
    if (id == "bad") throw std::runtime_error("not a number");
    return id.size();
  };
  Form(1);
  const AnyRef bad = node(0).system->Resolve("/entity/tally/bad").value();
  for (const absl::Status& status :
       {bad.Ask(Read()).Wait().status(),
        node(0).sharding->Locate("tally", "bad").Wait().status()}) {
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    EXPECT_THAT(Text(status), HasSubstr("shard function threw: not a number"));
  }
  EXPECT_EQ(node(0).Read("good").id(), "good");
}

TEST_F(ShardingTest, ListsShardsAndEntitiesOfAllNodes) {
  entity_options_ = {.shards = 2,
                     .shard_of = [](std::string_view id) { return id.size(); }};
  Form(2);
  const std::string odd = node(0).Read("b").node();
  const std::string even = node(0).Read("cc").node();
  node(0).Read("a");

  const auto shards = node(1).sharding->ListShards("tally").Wait().value();
  EXPECT_THAT(shards, ElementsAre(testing::FieldsAre(0, even, 1),
                                  testing::FieldsAre(1, odd, 2)));
  const auto entities =
      node(1).sharding->ListEntities("tally", 2).Wait().value();
  EXPECT_THAT(entities, ElementsAre(testing::FieldsAre("cc", 0, even),
                                    testing::FieldsAre("a", 1, odd)));
  EXPECT_THAT(node(1).sharding->ListEntities("tally", 2, "b").Wait().value(),
              ElementsAre(testing::FieldsAre("b", 1, odd)));
  EXPECT_THAT(node(1).sharding->Locate("tally", "b").Wait().value(),
              testing::FieldsAre(1, odd, true));
  EXPECT_THAT(node(1).sharding->Locate("tally", "dd").Wait().value(),
              testing::FieldsAre(0, even, false));
}

TEST_F(ShardingTest, MessagesWaitForAHostWithTheRoleUpToTheLimit) {
  entity_options_.role = "backend";
  entity_options_.buffer_limit = 10;
  ASSERT_TRUE(Launch(0).cluster->AwaitReady(kPatience).ok());
  int accepted = 0;
  for (int i = 1; i <= 15; ++i) {
    accepted += node(0).Get("a").TryTell(Numbered(0, i));
  }
  EXPECT_EQ(accepted, 10);
  EXPECT_EQ(node(0).system->DeadLetters(DeadLetterReason::kOverflow), 5);

  cluster_options_.roles = {"backend"};
  Launch(1);
  ASSERT_TRUE(Eventually([&] { return observer_.bumps == 10; }));
  EXPECT_EQ(node(0).Read("a").out_of_order(), 0);
  AwaitBalance(1);
  EXPECT_THAT(Loads(), ElementsAre(Pair(node(1).address, 12)));
}

TEST_F(ShardingTest, AnAskThatNeverLeftTheBufferEndsAsNotDelivered) {
  entity_options_.role = "backend";
  ASSERT_TRUE(Launch(0).cluster->AwaitReady(kPatience).ok());
  node(0).Get("a").Tell(Numbered(0, 1));
  // If the machine stalls, the ask's own timeout may come first.
  ASSERT_TRUE(Eventually([&] {
    const absl::Status status =
        node(0).Get("a").Ask(Bump(), 300ms).Wait().status();
    return OutcomeOf(status) == Outcome::kNotDelivered &&
           Text(status).find("no home") != std::string::npos;
  }));
  EXPECT_EQ(node(0).sharding->Stats()[0].buffered, 1);
  cluster_options_.roles = {"backend"};
  Launch(1);
  EXPECT_EQ(node(0).Read("a").count(), 1);
}

TEST_F(ShardingTest, ALeavingNodeRefusesWhatHasNoHome) {
  entity_options_.proxy_only = true;
  ASSERT_TRUE(Launch(0).cluster->AwaitReady(kPatience).ok());
  const Ref<Tallier> entity = node(0).Get("a");
  absl::Status status;
  bool accepted_again = true;
  // The callback sends through the very gate that is refusing its ask.
  entity.Ask(Read(), kPatience).Then([&](const absl::StatusOr<Tally>& reply) {
    status = reply.status();
    accepted_again = entity.TryTell(Bump());
  });
  Leave(0);
  EXPECT_EQ(OutcomeOf(status), Outcome::kNotDelivered);
  EXPECT_THAT(Text(status), HasSubstr("has no home"));
  EXPECT_FALSE(accepted_again);
}

TEST_F(ShardingTest, AStrategyPlacesTheShards) {
  entity_options_.allocate = [](const Allocation& allocation) {
    for (int& home : allocation.homes) home = allocation.nodes.size() - 1;
    allocation.homes[0] = 0;
  };
  Form(1);
  Launch(1);
  const std::map<std::string, int> wanted = {{node(0).address, 1},
                                             {node(1).address, 11}};
  EXPECT_TRUE(Eventually([&] { return Loads() == wanted; }));
}

TEST_F(ShardingTest, AnotherShardCountIsRefusedWithTheReason) {
  Form(1);
  entity_options_.shards = 13;
  Cluster& joiner = *Launch(1).cluster;
  ASSERT_TRUE(
      Eventually([&] { return joiner.state().phase == NodePhase::kFailed; }));
  EXPECT_THAT(joiner.state().reason,
              HasSubstr("shard count of entity type tally"));
}

TEST_F(ShardingTest, MessagesThatRaceAStopReachANewInstance) {
  Form(1);
  constexpr int kRounds = 2000;
  Retire retire;
  for (int i = 0; i < kRounds; ++i) {
    retire.set_abruptly(i % 2 == 0);
    node(0).Get("a").Tell(retire);
    node(0).Get("a").Tell(Bump());
  }
  EXPECT_TRUE(Eventually([&] { return observer_.bumps == kRounds; }));
  EXPECT_GT(observer_.Starts("a"), 1);
  EXPECT_EQ(observer_.duplicates, 0);
  EXPECT_EQ(node(0).system->DeadLetters(), 0);
}

TEST_F(ShardingTest, MailLeftByAStopKeepsItsOrder) {
  Form(1);
  Retire retire;
  retire.set_abruptly(true);
  const Ref<Tallier> entity = node(0).Get("a");
  entity.Tell(Block());
  entity.Tell(retire);
  for (int i = 1; i <= 1000; ++i) {
    if (i == 500) observer_.latch_open = true;
    entity.Tell(Numbered(0, i));
  }
  const Tally tally = node(0).Read("a");
  EXPECT_EQ(tally.count(), 1000);
  EXPECT_EQ(tally.out_of_order(), 0);
}

TEST_F(ShardingTest, AnEntityThatCannotStartFailsItsAsks) {
  Form(1);
  const absl::Status status =
      node(0).Get("broken").Ask(Read(), kPatience).Wait().status();
  EXPECT_EQ(OutcomeOf(status), Outcome::kNotDelivered) << status;
}

TEST_F(ShardingTest, AnIdleEntityPassivatesAndComesBackOnDemand) {
  entity_options_.passivate_after = 20ms;
  Form(1);
  const Instant sent = BootTime();
  ASSERT_TRUE(node(0).Get("a").Ask(Bump(), kPatience).Wait().ok());
  ASSERT_TRUE(Eventually([&] { return observer_.Live() == 0; }));
  EXPECT_GE(BootTime() - sent, 20ms);
  EXPECT_EQ(node(0).Read("a").count(), 0);
}

TEST_F(ShardingTest, ASecondPassivateDoesNotReachTheNextInstance) {
  Form(1);
  const Ref<Tallier> entity = node(0).Get("a");
  entity.Tell(Block());
  entity.Tell(Retire());
  entity.Tell(Retire());
  ASSERT_TRUE(Eventually([&] { return observer_.blocked == 1; }));
  observer_.latch_open = true;
  ASSERT_TRUE(Eventually([&] { return observer_.Live() == 0; }));
  node(0).Read("a");
  EXPECT_EQ(observer_.Starts("a"), 2);
}

TEST_F(ShardingTest, AboveTheLimitTheLeastRecentlyUsedPassivate) {
  entity_options_.max_entities = 3;
  Form(1);
  for (const char* id : {"a", "b", "c", "a", "d"}) node(0).Read(id);
  std::vector<EntityInfo> live;
  ASSERT_TRUE(Eventually([&] {
    live = node(0).sharding->ListEntities("tally", 9).Wait().value();
    return live.size() == 3;
  }));
  for (const EntityInfo& entity : live) EXPECT_NE(entity.id, "b");
}

TEST_F(ShardingTest, AReferenceOutlivesItsNode) {
  Form(1);
  const Ref<Tallier> entity = node(0).Get("a");
  const AnyEntities entities = node(0).sharding->Of("tally");
  node(0).Read("a");
  nodes_.clear();
  EXPECT_EQ(observer_.Live(), 0);
  EXPECT_FALSE(entity.Tell(Bump()));
  EXPECT_FALSE(entities.Get("b").Tell(Bump()));
}

}  // namespace
}  // namespace troupe::test::sharding
