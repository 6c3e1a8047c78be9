// Persistent entities, remembered ones, and reminders.
#include <string>
#include <thread>

#include "gmock/gmock.h"
#include "sharding/src/shard.h"
#include "tests/sharding/journal_fixture.h"
#include "troupe/persistence/table.h"

namespace troupe::test::sharding {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

constexpr int kEntities = 30;

template <class M>
absl::Status Call(const AnyRef& entity, M message) {
  return entity.Ask(std::move(message), kPatience).Wait().status();
}

Remind Later(const char* name, int delay_ms, int every_ms = 0,
             const char* data = "") {
  Remind remind;
  remind.set_name(name);
  remind.set_delay_ms(delay_ms);
  remind.set_every_ms(every_ms);
  remind.set_data(data);
  return remind;
}

using PersistentEntityTest = JournalTest;

TEST_F(PersistentEntityTest, MovesAndPassivationWaitForWritesAndLoseNothing) {
  entity_options_.passivate_after = 2ms;
  Form(3);
  uint64_t number = 0;
  {
    const std::jthread sender([&, &via = node(2)](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        ++number;
        for (int id = 0; id < kEntities; ++id) {
          via.Get(std::to_string(id)).Tell(Numbered(0, number));
        }
        if (number % 7 == 0) via.Get("0").Tell(Retire());
        via.Read(std::to_string(number % kEntities));
      }
    });
    for (int i = 0; i < 2; ++i) {
      const int before = observer_.bumps;
      ASSERT_TRUE(Eventually([&] { return observer_.bumps > before + 500; }));
      Leave(i);
      Launch(i);
      AwaitBalance(3);
    }
  }
  // Each answer follows that entity's writes.
  for (int id = 0; id < kEntities; ++id) node(2).Read(std::to_string(id));
  RestartAll(1);
  for (int id = 0; id < kEntities; ++id) {
    const Tally tally = node(0).Read(std::to_string(id));
    EXPECT_EQ(tally.count(), number) << id;
    EXPECT_EQ(tally.out_of_order(), 0) << id;
  }
  EXPECT_EQ(observer_.duplicates, 0);
}

TEST_F(PersistentEntityTest, AShardIsClaimedOnceAndAgainAfterALateClaim) {
  entity_options_.shards = 1;
  Form(1);
  for (const char* id : {"a", "b", "c"}) {
    ASSERT_EQ(Call(node(0).Get(id), Bump()), absl::OkStatus());
  }
  // As a former owner would, on waking from a pause.
  EXPECT_EQ(node(0).journal->Claim("tally/0").Wait()->epoch, 2);
  for (const char* id : {"a", "b", "c"}) {
    int stored = 1 + Call(node(0).Get(id), Bump()).ok();
    ASSERT_EQ(Call(node(0).Get(id), Bump()), absl::OkStatus());
    EXPECT_EQ(node(0).Read(id).count(), ++stored);
  }
  EXPECT_EQ(node(0).journal->Claim("tally/0").Wait()->epoch, 4);
}

TEST_F(PersistentEntityTest, ACutOffNodeWritesNothingAndHostsAgainLater) {
  Form(3);
  const std::string id = IdOn(2);
  ASSERT_TRUE(Call(node(0).Get(id), Numbered(0, 1)).ok());
  for (int other = 0; other < 2; ++other) {
    network_.Cut(node(2).address, node(other).address);
    network_.Cut(node(other).address, node(2).address);
  }
  ASSERT_TRUE(Eventually([&] { return !node(2).cluster->ready(); }));
  Future<Done> stale = node(2).Get(id).Ask(Numbered(0, 2), kPatience);
  AwaitBalance(2);
  ASSERT_TRUE(Call(node(0).Get(id), Numbered(0, 2)).ok());

  network_.HealAll();
  EXPECT_EQ(OutcomeOf(stale.Wait().status()), Outcome::kNotDelivered);
  AwaitBalance(3);
  Leave(0);
  Leave(1);
  const Tally tally = node(2).Read(id);
  EXPECT_EQ(tally.count(), 2);
  EXPECT_EQ(tally.out_of_order(), 0);
}

TEST_F(PersistentEntityTest, AFailedClaimNamesItsCauseAndHeals) {
  Form(1);
  faults_.down = true;
  const absl::Status status = Call(node(0).Get("a"), Bump());
  EXPECT_EQ(OutcomeOf(status), Outcome::kNotDelivered);
  EXPECT_THAT(status.ToString(), HasSubstr("could not be claimed"));
  EXPECT_THAT(status.ToString(), HasSubstr("the store is down"));
  faults_.down = false;
  ASSERT_TRUE(Eventually([&] { return Call(node(0).Get("a"), Bump()).ok(); }));
  EXPECT_EQ(node(0).Read("a").count(), 1);
}

TEST_F(PersistentEntityTest, ARenamedTypeAndASingletonKeepTheirHistory) {
  singletons_ = [this](const std::string& address) {
    return std::vector<SingletonType>{{"chief", props_(address)}};
  };
  Form(1);
  ASSERT_TRUE(Call(node(0).Get("a"), Bump()).ok());
  ASSERT_TRUE(Call(node(0).sharding->Singleton("chief"), Bump()).ok());

  singletons_ = nullptr;
  entity_options_.stored_as = "unused";
  RestartAll(1);
  Sharding& sharding = *node(0).sharding;
  ASSERT_EQ(sharding.Add({{"renamed", props_(""), {.stored_as = "tally"}}},
                         {{"boss", props_(""), {.stored_as = "chief"}}}),
            absl::OkStatus());
  for (const AnyRef& ref :
       {sharding.Of("renamed").Get("a"), sharding.Singleton("boss")}) {
    EXPECT_EQ(ref.Ask<Tally>(Read(), kPatience).Wait()->count(), 1);
  }
  EXPECT_EQ(node(0).Read("a").count(), 0);
}

class Introspective : public Ledger {
 public:
  using Accepts = Messages<Read>;
  using Ledger::Ledger;
  std::string On(const Read&) { return Sibling(id()).Path(); }
};

TEST_F(PersistentEntityTest, ARenamedSingletonIsItsOwnSibling) {
  Form(1);
  Sharding& sharding = *node(0).sharding;
  ASSERT_EQ(sharding.Add({}, {{"boss",
                               Props::Of<Introspective>(&observer_, ""),
                               {.stored_as = "chief"}}}),
            absl::OkStatus());
  EXPECT_EQ(sharding.Singleton("boss")
                .Ask<std::string>(Read(), kPatience)
                .Wait()
                .value(),
            "/singleton/boss");
}

// Says after how long the entities of its type passivate.
template <class Base>
class Curious : public Base {
 public:
  using Accepts = Messages<Read>;
  using Base::Base;
  Duration On(const Read&) {
    return troupe::sharding::Residents::Current()
        ->shard()
        .context()
        .passivate_after();
  }
};

TEST_F(PersistentEntityTest, OnlyPersistentEntitiesPassivateByDefault) {
  Form(1);
  const Props persistent = Props::Of<Curious<Ledger>>(&observer_, "");
  Sharding& sharding = *node(0).sharding;
  ASSERT_EQ(sharding.Add({{"plain", Props::Of<Curious<Entity>>()},
                          {"persistent", persistent},
                          {"never", persistent, {.passivate_after = kForever}},
                          {"kept", persistent, {.remember_entities = true}}}),
            absl::OkStatus());
  for (const std::string type : {"plain", "persistent", "never", "kept"}) {
    EXPECT_EQ(sharding.Of(type)
                  .Get(type)
                  .Ask<Duration>(Read(), kPatience)
                  .Wait()
                  .value(),
              type == "persistent" ? Duration(2min) : kForever)
        << type;
  }
}

class RememberedTest : public JournalTest {
 protected:
  RememberedTest() { entity_options_.remember_entities = true; }

  void StartEntities() {
    for (int id = 0; id < kEntities; ++id) node(0).Read(std::to_string(id));
  }
  bool AwaitLive(int count) {
    return Eventually([&] { return observer_.Live() == count; });
  }
};

TEST_F(RememberedTest, TheyRestartAfterAMoveACrashAndAFullRestart) {
  Form(4);
  StartEntities();
  Leave(3);
  EXPECT_TRUE(AwaitLive(kEntities));
  Crash(2);
  EXPECT_TRUE(AwaitLive(kEntities));
  RestartAll(2);
  EXPECT_TRUE(AwaitLive(kEntities));
  EXPECT_EQ(observer_.duplicates, 0);
}

TEST_F(RememberedTest, OneThatPassivatesIsForgottenAndOneThatStopsReturns) {
  entity_options_.shards = 1;
  Form(1);
  Retire stop;
  stop.set_abruptly(true);
  ASSERT_TRUE(Call(node(0).Get("passivated"), Retire()).ok());
  ASSERT_TRUE(Call(node(0).Get("stopped"), stop).ok());
  ASSERT_TRUE(Eventually([&] { return observer_.Starts("stopped") == 2; }));
  Leave(0);
  Form(1);
  ASSERT_TRUE(Eventually([&] { return observer_.Starts("stopped") == 3; }));
  EXPECT_FALSE(node(0).sharding->Locate("tally", "passivated").Wait()->running);
  EXPECT_EQ(observer_.Starts("passivated"), 1);
}

TEST_F(RememberedTest, TheySurviveAChangeOfTheShardCount) {
  Form(1);
  StartEntities();
  for (const int shards : {5, 17}) {
    entity_options_.shards = shards;
    RestartAll(2);
    EXPECT_TRUE(AwaitLive(kEntities)) << shards;
  }
}

TEST_F(RememberedTest, OneThatStartsInAnOutageIsRememberedAfterIt) {
  entity_options_.shards = 1;
  props_ = [this](const std::string& address) {
    return Props::Of<Tallier>(&observer_, address);
  };
  Form(1);
  node(0).Read("before");
  faults_.down = true;
  node(0).Read("during");
  faults_.down = false;
  ASSERT_TRUE(Eventually([&] {
    // With a fence of its own, it leaves the registrar's alone.
    const auto registry =
        JournalTable::Open(*node(0).journal, "entities/tally/0", {"reader", 1})
            .Wait();
    return registry.ok() && registry->rows.contains("eduring");
  }));
  RestartAll(1);
  EXPECT_TRUE(Eventually([&] { return observer_.Starts("during") == 2; }));
}

using ReminderTest = JournalTest;

TEST_F(ReminderTest, ItWakesAPassivatedEntityOnceAndCanBeReplacedOrCancelled) {
  entity_options_.passivate_after = 5ms;
  Form(2);
  const AnyRef entity = node(0).Get("a");
  Remind cancel = Later("cancelled", 0);
  cancel.set_cancel(true);
  for (const Remind& remind :
       {Later("cancelled", 60'000), Later("kept", 60'000, 0, "=old"), cancel,
        Later("kept", 300, 0, "=new")}) {
    ASSERT_EQ(Call(entity, remind), absl::OkStatus());
  }
  ASSERT_TRUE(Eventually([&] { return observer_.bumps == 1; }));
  Leave(0);
  Leave(1);
  Form(1);
  ASSERT_TRUE(Call(node(0).Get("a"), Later(",last", 0)).ok());
  ASSERT_TRUE(Eventually([&] { return observer_.bumps >= 2; }));
  EXPECT_EQ(node(0).Read("a").padding(), "kept=new,last");
}

TEST_F(ReminderTest, ItRepeatsThroughMovesUntilItIsCancelled) {
  Form(2);
  const std::string id = IdOn(1);
  ASSERT_TRUE(Call(node(0).Get(id), Later("tick", 0, 5)).ok());
  ASSERT_TRUE(Eventually([&] { return observer_.bumps > 3; }));
  Leave(1);
  const int before = observer_.bumps;
  ASSERT_TRUE(Eventually([&] { return observer_.bumps > before + 3; }));

  Remind cancel = Later("tick", 0);
  cancel.set_cancel(true);
  ASSERT_TRUE(Call(node(0).Get(id), cancel).ok());
  const uint64_t count = node(0).Read(id).count();
  ASSERT_TRUE(Call(node(0).Get(id), Later("end", 100)).ok());
  ASSERT_TRUE(
      Eventually([&] { return node(0).Read(id).padding().ends_with("end"); }));
  EXPECT_EQ(node(0).Read(id).count(), count + 1);
}

TEST_F(ReminderTest, ItComesAgainThroughErrorsCrashesAndOutages) {
  Form(3);
  for (int id = 0; id < kEntities; ++id) {
    ASSERT_EQ(Call(node(0).Get(std::to_string(id)), Later("r", 0, 0, "fail")),
              absl::OkStatus());
  }
  ASSERT_TRUE(Eventually([&] { return observer_.blocked >= 2 * kEntities; }));
  entity_options_.shards = 7;
  RestartAll(1);
  faults_.down = true;
  EXPECT_THAT(Call(node(0).Get("a"), Later("r", 0)).ToString(),
              HasSubstr("the store is down"));
  faults_.down = false;
  observer_.latch_open = true;
  ASSERT_TRUE(Eventually([&] { return observer_.bumps >= kEntities; }));
  for (int id = 0; id < kEntities; ++id) {
    EXPECT_TRUE(
        Eventually([&] { return node(0).Read(std::to_string(id)).count(); }));
  }
}

TEST_F(ReminderTest, ItComesWhileOthersAreSetWithoutPause) {
  entity_options_.shards = 1;
  Form(1);
  ASSERT_TRUE(Call(node(0).Get("a"), Later("soon", 50)).ok());
  const std::jthread others([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_TRUE(Call(node(0).Get("b"), Later("far", 3'600'000)).ok());
    }
  });
  EXPECT_TRUE(Eventually([&] { return observer_.bumps == 1; }));
}

TEST_F(ReminderTest, ARenamedSingletonGetsThoseOfItsOldName) {
  SingletonType singleton = {"chief", props_("")};
  singletons_ = [&](const std::string&) { return std::vector{singleton}; };
  Form(1);
  ASSERT_EQ(Call(node(0).sharding->Singleton("chief"), Later("tick", 0, 5)),
            absl::OkStatus());

  singleton = {"boss", props_(""), {.stored_as = "chief"}};
  RestartAll(1);
  const int before = observer_.bumps;
  ASSERT_TRUE(Eventually([&] { return observer_.bumps > before + 3; }));
  ASSERT_EQ(observer_.duplicates, 0);

  const AnyRef boss = node(0).sharding->Singleton("boss");
  Remind cancel = Later("tick", 0);
  cancel.set_cancel(true);
  ASSERT_EQ(Call(boss, cancel), absl::OkStatus());
  const auto read = [&] {
    return boss.Ask<Tally>(Read(), kPatience).Wait().value();
  };
  const uint64_t count = read().count();
  ASSERT_EQ(Call(boss, Later("end", 100)), absl::OkStatus());
  ASSERT_TRUE(Eventually([&] { return read().padding().ends_with("end"); }));
  EXPECT_EQ(read().count(), count + 1);
}

TEST_F(ReminderTest, ABadOneIsRefusedWithItsCause) {
  Form(1);
  const AnyRef entity = node(0).Get("a");
  Remind large = Later("r", 0);
  large.set_data(std::string(kMaxReminderDataBytes + 1, 'x'));
  EXPECT_THAT(Call(entity, large).ToString(), HasSubstr("limit is 65536"));
  EXPECT_THAT(Call(entity, Later("", 0)).ToString(), HasSubstr("name"));
  EXPECT_THAT(Call(entity, Later("r", 0, -1)).ToString(), HasSubstr("period"));
  EXPECT_THAT(SetReminder("r", 1s).Wait().status().ToString(),
              HasSubstr("for entities and singletons"));
}

}  // namespace
}  // namespace troupe::test::sharding
