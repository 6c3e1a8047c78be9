#include <memory>
#include <vector>

#include "tests/persistence/ledger.h"
#include "troupe/persistence/durable_state.h"

namespace troupe::test::ledger {
namespace {

using EventSourcedTest = LedgerTest;

TEST(MemoryJournalTest, ALaterManualSystemRecovers) {
  const StoreConnector store = MemoryStore();
  for (int run = 1; run <= 3; ++run) {
    testkit::TestSystem system;
    const Journal journal = MemoryJournal(system, store);
    const auto ledger = system.Spawn<Ledger>("books", PersistenceOptions());
    EXPECT_EQ(Await(ledger.Ask(Payment({2, 3}))).sum(), 5 * run);
  }
}

TEST(MemoryJournalTest, AnActorSaysWhatItLacks) {
  testkit::TestSystem system;
  const auto named = system.Spawn<Ledger>("books", PersistenceOptions());
  EXPECT_THAT(AwaitError(named.Ask(Look())).message(), HasSubstr("no journal"));

  const Journal journal = MemoryJournal(system);
  EXPECT_EQ(Await(named.Ask(Look())).sum(), 0);
  const AnyRef unnamed = system.Spawn(Props::Of<Ledger>(PersistenceOptions()));
  EXPECT_THAT(AwaitError(unnamed.Ask(Look())).message(),
              HasSubstr("need names"));
}

TEST_F(EventSourcedTest, ARestartReplaysEveryPage) {
  const auto ledger = Start("a", {.snapshot_every = 0});
  Pay pay;
  for (int i = 0; i < 5000; ++i) pay.add_amounts(2);
  Await(Ask(ledger, pay));
  ledger.Tell(Crash());
  const Total total = Await(Ask(ledger, Payment({1})));
  EXPECT_EQ(total.sum(), 10'001);
  EXPECT_EQ(total.events(), 5001);
}

TEST_F(EventSourcedTest, ActorsShareCommits) {
  std::vector<Ref<Ledger>> ledgers;
  for (int i = 0; i < 50; ++i) ledgers.push_back(Start(std::to_string(i)));
  for (const auto& ledger : ledgers) Await(Ask(ledger, Look()));
  faults_.paused = true;
  const int applied = Ledger::applied;
  std::vector<Future<Total>> replies;
  for (const auto& ledger : ledgers)
    replies.push_back(Ask(ledger, Payment({1})));
  // No worker waits for the store, or these could not all run.
  ASSERT_TRUE(Eventually([&] { return Ledger::applied == applied + 50; }));
  faults_.paused = false;
  for (auto& reply : replies) Await(std::move(reply));
  EXPECT_LT(faults_.commits, 25);
}

TEST_F(EventSourcedTest, PipelinedCommandsGoOnAndTheirRepliesWaitForTheDisk) {
  const auto ledger = StartReady();
  testkit::Probe probe(system_);
  faults_.paused = true;
  const int applied = Ledger::applied;
  for (int i = 0; i < 100; ++i) probe.Send(ledger, AsyncPayment(1));
  Future<Total> look = Ask(ledger, Look());
  ASSERT_TRUE(Eventually([&] { return Ledger::applied == applied + 100; }));
  probe.ExpectNothing(std::chrono::milliseconds(20));
  EXPECT_FALSE(look.Ready());

  faults_.paused = false;
  for (int i = 1; i <= 100; ++i) EXPECT_EQ(probe.Expect<Total>().sum(), i);
  EXPECT_EQ(probe.sender(), ledger);
  EXPECT_EQ(Await(std::move(look)).sum(), 100);
  EXPECT_LE(faults_.commits, 3);
}

TEST_F(EventSourcedTest, NoStopLosesACommandThatWaitsOnAWrite) {
  const std::vector<std::function<void(const Ref<Ledger>&)>> stops = {
      [](const Ref<Ledger>& ledger) { ledger.Stop(); },
      [](const Ref<Ledger>& ledger) { ledger.Tell(PoisonPill()); },
      [](const Ref<Ledger>& ledger) { ledger.Tell(Quit()); }};
  int64_t sum = 0;
  for (const auto& stop : stops) {
    for (const Pay& pay : {Payment({1}), AsyncPayment(1)}) {
      const auto ledger = StartReady();
      faults_.paused = true;
      std::vector<Future<Total>> replies;
      for (int i = 0; i < 5; ++i) replies.push_back(Ask(ledger, pay));
      AwaitPausedCommit();
      stop(ledger);
      Future<Done> stopped = ledger.WhenStopped(kPatience);
      faults_.paused = false;
      Await(std::move(stopped));
      EXPECT_EQ(Stored().highest, sum + 5);
      for (auto& reply : replies)
        EXPECT_EQ(Await(std::move(reply)).sum(), ++sum);
    }
  }
  EXPECT_EQ(system_.DeadLetters(), 0);
}

TEST_F(EventSourcedTest, ARestartWaitsForTheWritesOfTheOldInstance) {
  const auto ledger = StartReady();
  faults_.paused = true;
  Future<Total> first = Ask(ledger, AsyncPayment(1));
  Future<Total> second = Ask(ledger, AsyncPayment(1));
  EXPECT_FALSE(ledger.Ask(Crash(), kPatience).Wait().ok());
  Future<Total> third = Ask(ledger, Payment({1}));
  faults_.paused = false;
  EXPECT_EQ(Await(std::move(second)).sum(), 2);
  EXPECT_EQ(Await(std::move(third)).sum(), 3);
}

TEST_F(EventSourcedTest, ABatchThatCouldNotBeReplayedIsNotStored) {
  const auto ledger = Start();
  Await(Ask(ledger, Payment({1})));
  Pay not_utf8 = Payment({1});
  not_utf8.set_memo("\xff");
  Pay too_large = Payment({1, 1});
  too_large.set_memo(std::string(kMaxPersistBytes / 2, 'x'));
  for (const Pay& pay : {Payment({1, Ledger::kPoison}), not_utf8, too_large}) {
    EXPECT_THAT(AwaitError(Ask(ledger, pay)).message(),
                HasSubstr("@actor/a: nothing was stored"));
    EXPECT_EQ(Await(Ask(ledger, Look())).sum(), 1);
  }
  EXPECT_EQ(Stored().highest, 1);
}

TEST_F(EventSourcedTest, RecoveryStartsFromTheNewestSnapshot) {
  const PersistenceOptions options{.snapshot_every = 10};
  const auto ledger = Start("a", options);
  for (int i = 0; i < 43; ++i) Await(Ask(ledger, Payment({1})));
  const int applied = Ledger::applied;
  EXPECT_EQ(Recovered("a", options).sum(), 43);
  EXPECT_EQ(Ledger::applied - applied, 3);
  EXPECT_EQ(Stored("a", 39).snapshot.value().sequence, 30);
  EXPECT_FALSE(Stored("a", 29).snapshot);
  EXPECT_EQ(Stored().events.size(), 43);
}

TEST_F(EventSourcedTest, RetentionDeletesWhatTheOldestSnapshotCovers) {
  const PersistenceOptions options{
      .snapshot_every = 10, .keep_snapshots = 3, .delete_events = true};
  for (int i = 1; i <= 53; ++i) {
    EXPECT_EQ(Await(Ask(Start("a", options), Payment({1}))).sum(), i);
  }
  EXPECT_EQ(Stored().events.front().sequence, 31);
  EXPECT_EQ(Stored("a", 39).snapshot.value().sequence, 30);
  EXPECT_FALSE(Stored("a", 29).snapshot);
}

TEST_F(EventSourcedTest, SnapshotsThatShareAWriteLeaveOneToFallBackOn) {
  const auto ledger = StartReady({.snapshot_every = 1, .delete_events = true});
  faults_.paused = true;
  const int applied = Ledger::applied;
  for (int i = 0; i < 5; ++i) ledger.Tell(AsyncPayment(1));
  ASSERT_TRUE(Eventually([&] { return Ledger::applied == applied + 5; }));
  faults_.paused = false;
  Await(Ask(ledger, Look()));
  Execute("UPDATE snapshots SET record = x'01' WHERE sequence = 5");
  EXPECT_EQ(Recovered().sum(), 5);
}

TEST_F(EventSourcedTest, RecoveriesStayUnderTheLimitAndAllEnd) {
  Reopen({.max_recoveries = 3});
  std::atomic<size_t> widest = 0;
  faults_.after_read = [&](std::vector<StoreContent>& contents) {
    widest = std::max(widest.load(), contents.size());
  };
  std::vector<Future<Total>> replies;
  for (int i = 0; i < 300; ++i) {
    replies.push_back(Ask(Start(std::to_string(i)), Look()));
  }
  for (auto& reply : replies) Await(std::move(reply));
  EXPECT_THAT(widest.load(), testing::AllOf(testing::Ge(1), testing::Le(3)));
}

class Latest : public DurableState<Total> {
 public:
  using Accepts = Messages<Pay>;

  explicit Latest(std::atomic<int64_t>* recovered)
      : DurableState({.id = "a"}), recovered_(recovered) {}

  Task<Total> On(const Pay& pay) {
    Total next = state();
    next.set_sum(next.sum() + pay.amounts(0));
    co_await Persist(next);
    co_return state();
  }

 private:
  void OnRecovered() override { *recovered_ = state().sum(); }

  std::atomic<int64_t>* const recovered_;
};

TEST_F(EventSourcedTest, DurableStateKeepsOnlyTheLatestValue) {
  std::atomic<int64_t> recovered = -1;
  const auto first = system_.Spawn<Latest>("first", &recovered);
  for (int i = 0; i < 5; ++i) Await(first.Ask(Payment({2}), kPatience));
  EXPECT_EQ(Stored().events.size(), 1);
  // It recovers with no message.
  const auto second = system_.Spawn<Latest>("second", &recovered);
  ASSERT_TRUE(Eventually([&] { return recovered == 10; }));
  EXPECT_EQ(Await(second.Ask(Payment({1}), kPatience)).sum(), 11);
}

}  // namespace
}  // namespace troupe::test::ledger
