// Singletons, and types that are added to running nodes.
#include <string>
#include <thread>

#include "gmock/gmock.h"
#include "tests/sharding/fixture.h"

namespace troupe::test::sharding {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;

class SingletonTest : public ShardingTest {
 protected:
  SingletonTest() {
    singletons_ = [this](const std::string& address) {
      return std::vector{Chief(address)};
    };
  }

  SingletonType Chief(const std::string& address) {
    return {"chief", Props::Of<Tallier>(&observer_, address), options_};
  }
  Ref<Tallier> ChiefVia(int index) {
    return node(index).sharding->Singleton<Tallier>("chief");
  }
  Tally ReadVia(int index) {
    absl::StatusOr<Tally> tally = ChiefVia(index).Ask(Read(), kPatience).Wait();
    EXPECT_EQ(tally.status(), absl::OkStatus());
    return std::move(tally).value_or(Tally());
  }

  SingletonOptions options_;
};

TEST_F(SingletonTest, StartsUnaskedOnTheOldestMemberWithTheRole) {
  options_.role = "boss";
  Form(1);
  EXPECT_THAT(node(0).sharding->ListSingletons().Wait().value(),
              ElementsAre(FieldsAre("chief", "")));
  cluster_options_.roles = {"boss"};
  ASSERT_TRUE(Launch(1).cluster->AwaitReady(kPatience).ok());
  ASSERT_TRUE(Launch(2).cluster->AwaitReady(kPatience).ok());
  ASSERT_TRUE(Eventually([&] { return observer_.Starts("chief") == 1; }));
  for (int via = 0; via < 3; ++via) {
    EXPECT_EQ(ReadVia(via).node(), node(1).address);
    EXPECT_EQ(node(via).system->Resolve("/singleton/chief").value(),
              ChiefVia(via));
  }
  EXPECT_THAT(node(0).sharding->ListSingletons().Wait().value(),
              ElementsAre(FieldsAre("chief", node(1).address)));
  EXPECT_THAT(node(0).sharding->Types(), ElementsAre("tally"));
  EXPECT_THAT(node(0).system->Resolve("/singleton/cheif").status().ToString(),
              HasSubstr("singleton \"cheif\": this node has chief"));
}

TEST_F(SingletonTest, HasNoSiblingButItself) {
  Form(1);
  Relay relay;
  relay.add_via("other");
  EXPECT_THAT(ChiefVia(0).Ask(relay, kPatience).Wait().status().ToString(),
              HasSubstr("only one"));
  EXPECT_EQ(observer_.Starts("other"), 0);
}

TEST_F(SingletonTest, GracefulMovesKeepItsStateAndEveryMessage) {
  Form(3);
  uint64_t sent = 0;
  {
    const std::jthread sender(
        [&, chief = ChiefVia(2)](const std::stop_token& stop) {
          while (!stop.stop_requested()) {
            for (int i = 0; i < 20; ++i) chief.Tell(Numbered(0, ++sent));
            EXPECT_TRUE(chief.Ask(Read(), kPatience).Wait().ok());
          }
        });
    for (int i = 0; i < 2; ++i) {
      const int before = observer_.bumps;
      ASSERT_TRUE(Eventually([&] { return observer_.bumps > before; }));
      Leave(i);
    }
  }
  const Tally tally = ReadVia(2);
  EXPECT_EQ(tally.node(), node(2).address);
  EXPECT_EQ(tally.count(), sent);
  EXPECT_EQ(tally.out_of_order(), 0);
  EXPECT_EQ(observer_.duplicates, 0);
}

TEST_F(SingletonTest, ComesBackUnaskedAfterAStopOrACrash) {
  Form(3);
  ASSERT_TRUE(ChiefVia(1).Ask(Retire(), kPatience).Wait().ok());
  ASSERT_TRUE(Eventually([&] { return observer_.Starts("chief") == 2; }));
  Crash(0);
  ASSERT_TRUE(Eventually([&] { return observer_.Starts("chief") == 3; }));
  EXPECT_EQ(ReadVia(2).node(), node(1).address);
}

TEST_F(SingletonTest, AMemberReachesOneThatItLacksAndMayHostItLater) {
  Form(1);
  singletons_ = nullptr;
  ASSERT_TRUE(Launch(1).cluster->AwaitReady(kPatience).ok());
  ASSERT_TRUE(Eventually(
      [&] { return node(1).system->Resolve("/singleton/chief").ok(); }));
  const Ref<Tallier> chief = ChiefVia(1);
  ASSERT_TRUE(chief.Ask(Bump(), kPatience).Wait().ok());

  ASSERT_EQ(node(1).sharding->Add({}, {Chief(node(1).address)}),
            absl::OkStatus());
  Leave(0);
  const Tally tally = chief.Ask(Read(), kPatience).Wait().value();
  EXPECT_EQ(tally.node(), node(1).address);
  EXPECT_EQ(tally.count(), 1);
}

TEST_F(ShardingTest, ATypeAddedToRunningNodesSpreadsOverThem) {
  Form(3);
  for (const int i : {2, 1, 0}) {
    ASSERT_EQ(
        node(i).sharding->Add({{"late",
                                Props::Of<Tallier>(&observer_, node(i).address),
                                {.shards = 6}}}),
        absl::OkStatus());
    const auto entity = node(i).sharding->Of<Tallier>("late").Get("a");
    ASSERT_TRUE(entity.Ask(Bump(), kPatience).Wait().ok());
    EXPECT_EQ(entity.Ask(Read(), kPatience).Wait()->count(), 3 - i);
  }
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(
        Eventually([&] { return node(i).sharding->Stats()[0].shards == 2; }));
  }
  EXPECT_EQ(observer_.duplicates, 0);
}

TEST_F(ShardingTest, ABadAdditionIsRefusedWhole) {
  Form(2);
  const auto type = [&](const char* name, EntityOptions options = {}) {
    return EntityType{name, Props::Of<Tallier>(&observer_, ""), options};
  };
  const auto refusal = [&](EntityType bad) {
    return node(1).sharding->Add({type("good"), std::move(bad)}).ToString();
  };
  ASSERT_TRUE(node(0).sharding->Add({type("late", {.shards = 6})}).ok());
  EXPECT_THAT(refusal(type("late", {.shards = 7})),
              HasSubstr("shard count of entity type late"));
  EXPECT_THAT(refusal(type("late", {.shards = 6, .stored_as = "early"})),
              HasSubstr("stored name of entity type late"));
  EXPECT_THAT(refusal(type("renamed", {.stored_as = "late"})),
              HasSubstr("owner of the history late"));
  EXPECT_THAT(refusal(type("tally")), HasSubstr("declared twice"));
  EXPECT_THAT(refusal(type("other", {.stored_as = "tally"})),
              HasSubstr("share its history with entity type tally"));
  EXPECT_THAT(refusal(type("kept", {.remember_entities = true})),
              HasSubstr("needs a journal"));
  EXPECT_THAT(node(1).sharding->Types(), ElementsAre("tally"));
}

}  // namespace
}  // namespace troupe::test::sharding
