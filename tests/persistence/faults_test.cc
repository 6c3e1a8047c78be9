#include <filesystem>
#include <random>

#include "tests/persistence/ledger.h"
#include "troupe/core/context.h"
#include "troupe/persistence/home.h"
#include "troupe/persistence/table.h"

namespace troupe::test::ledger {
namespace {

using Writes = std::span<const StoreWrite>;
using FaultTest = LedgerTest;
using KeyTest = LedgerTest;

absl::Status Lost() { return absl::UnavailableError("connection lost"); }

// Fails the `n`th commit that it sees.
auto FailAt(int n, absl::Status error) {
  return [n, error](Writes) mutable {
    return --n == 0 ? error : absl::OkStatus();
  };
}

TEST_F(FaultTest, AWriteWhoseAnswerIsLostIsAppliedOnceAndAcknowledged) {
  const auto ledger = Start();
  faults_.after_commit = FailAt(1, Lost());
  faults_.before_commit = FailAt(3, Lost());
  EXPECT_EQ(Await(Ask(ledger, Payment({1, 2}))).sum(), 3);
  EXPECT_EQ(Await(Ask(ledger, Payment({4}))).sum(), 7);
  EXPECT_EQ(faults_.commits, 4);
  EXPECT_EQ(Recovered().sum(), 7);
}

TEST_F(FaultTest, AWriteThatLandedBeforeATakeoverIsNotReportedAsRefused) {
  const auto ledger = Start();
  faults_.after_commit = [this, first = true](Writes) mutable {
    if (!std::exchange(first, false)) return absl::OkStatus();
    Execute("UPDATE fences SET epoch = epoch + 1");
    return Lost();
  };
  EXPECT_EQ(Await(Ask(ledger, Payment({1}))).sum(), 1);
}

TEST_F(FaultTest, AWriteThatStaysInDoubtSaysSo) {
  const auto ledger = Start();
  faults_.after_commit = [this](Writes) {
    faults_.down = true;
    return Lost();
  };
  const absl::Status error = AwaitError(Ask(ledger, Payment({1})));
  EXPECT_THAT(error.message(), HasSubstr("may or may not have been stored"));
  EXPECT_EQ(OutcomeOf(error), Outcome::kUnknown);
  faults_.down = false;
  ASSERT_TRUE(Eventually([&] { return Ask(ledger, Look()).Wait().ok(); }));
  EXPECT_EQ(Await(Ask(ledger, Look())).sum(), 1);
}

TEST_F(FaultTest, NothingIsReadAfterADoubtfulWriteUntilALaterOneCommits) {
  const Fence fence = Await(journal_->Claim("shared"));
  const JournalTable table =
      Await(JournalTable::Open(*journal_, "t", fence)).table;
  faults_.before_commit = [](Writes) { return Lost(); };
  EXPECT_EQ(OutcomeOf(AwaitError(table.Put("k", "v"))), Outcome::kUnknown);
  Execute(
      "CREATE TRIGGER stall BEFORE INSERT ON fences "
      "BEGIN SELECT RAISE(ABORT, 'stalled'); END");
  EXPECT_THAT(AwaitError(JournalTable::Open(*journal_, "t", fence)).message(),
              HasSubstr("stalled"));
  Execute("DROP TRIGGER stall");
  Await(JournalTable::Open(*journal_, "t", fence));
}

// Each dial of a silent store would take a whole timeout.
TEST_F(FaultTest, AStoreThatIsOutOfReachIsDialledOnceForAWholeBatch) {
  const JournalTable table = Await(JournalTable::Open(*journal_, "t")).table;
  faults_.paused = true;
  Future<Done> ahead = table.Put("k", "v");
  AwaitPausedCommit();
  // Claims of one name take a call each.
  std::array<std::atomic<int>, 10> dials_by_then = {};
  for (std::atomic<int>& dials : dials_by_then) {
    journal_->Claim("same").Then([&](const absl::StatusOr<Fence>& fence) {
      EXPECT_TRUE(absl::IsUnavailable(fence.status()));
      dials = faults_.dials.load();
    });
  }
  faults_.down = true;
  faults_.paused = false;
  EXPECT_TRUE(absl::IsUnavailable(AwaitError(std::move(ahead))));
  ASSERT_TRUE(Eventually([&] { return dials_by_then.back() > 0; }));
  EXPECT_EQ(dials_by_then.back(), dials_by_then.front());

  faults_.down = false;
  Await(journal_->Claim("same"));
}

TEST_F(FaultTest, AStaleWriterIsRefusedThoughItsSequenceNumberFits) {
  const auto stale = Start();
  Await(Ask(stale, Payment({1})));
  EXPECT_EQ(Recovered().sum(), 1);
  EXPECT_THAT(AwaitError(Ask(stale, Payment({10}))).message(),
              HasSubstr("nothing was stored: another owner has taken over"));
  EXPECT_EQ(Stored().highest, 1);
}

TEST_F(FaultTest, AnOutageGivesErrorsAndThenPasses) {
  const auto running = Start("running");
  Await(Ask(running, Payment({1})));
  faults_.down = true;
  EXPECT_TRUE(absl::IsUnavailable(AwaitError(Ask(running, Payment({1})))));
  const auto starting = Start("starting");
  const absl::Status error = AwaitError(Ask(starting, Payment({1})));
  EXPECT_THAT(error.message(),
              HasSubstr("@actor/starting cannot recover: the store is down"));
  EXPECT_EQ(OutcomeOf(error), Outcome::kNotDelivered);
  EXPECT_FALSE(journal_->Health().ok());

  faults_.down = false;
  ASSERT_TRUE(Eventually([&] {
    return journal_->Health().ok() && Ask(running, Look()).Wait().ok() &&
           Ask(starting, Look()).Wait().ok();
  }));
  EXPECT_EQ(Await(Ask(running, Payment({1}))).sum(), 2);
  EXPECT_EQ(Await(Ask(starting, Payment({1}))).sum(), 1);
}

TEST_F(FaultTest, AFullStoreFailsEveryReplyThatWasHeld) {
  const auto ledger = StartReady();
  faults_.before_commit = FailAt(1, absl::ResourceExhaustedError("it is full"));
  faults_.paused = true;
  const int applied = Ledger::applied;
  Future<Total> first = Ask(ledger, AsyncPayment(1));
  Future<Total> look = Ask(ledger, Look());
  Future<Total> second = Ask(ledger, AsyncPayment(1));
  ASSERT_TRUE(Eventually([&] { return Ledger::applied == applied + 2; }));
  faults_.paused = false;
  for (Future<Total>* reply : {&first, &look, &second}) {
    EXPECT_TRUE(absl::IsResourceExhausted(AwaitError(std::move(*reply))));
  }
  EXPECT_EQ(Await(Ask(ledger, Payment({5}))).sum(), 5);
}

TEST_F(FaultTest, AStoreThatGoesBackwardsNeverReadsAsEmpty) {
  Await(Ask(Start(), Payment({1})));
  Execute(
      "DELETE FROM events; DELETE FROM streams; UPDATE store SET commits=0");
  const absl::Status error = AwaitError(Ask(Start(), Look()));
  EXPECT_TRUE(absl::IsDataLoss(error));
  EXPECT_THAT(error.message(), HasSubstr("gone backwards"));
}

TEST_F(FaultTest, NothingIsAcknowledgedOnceTheFileIsDeleted) {
  const auto ledger = Start();
  Await(Ask(ledger, Payment({1})));
  for (const char* suffix : {"", "-wal", "-shm"}) {
    std::filesystem::remove(file_ + suffix);
  }
  EXPECT_THAT(AwaitError(Ask(ledger, Payment({1}))).message(),
              HasSubstr("was wiped"));
  EXPECT_TRUE(absl::IsDataLoss(AwaitError(Ask(ledger, Look()))));
}

TEST_F(KeyTest, ARetryPaysOnceAndGetsTheFirstReply) {
  const auto ledger = Start();
  EXPECT_EQ(Await(Ask(ledger, Idempotent("k", Payment({5})))).sum(), 5);
  Await(Ask(ledger, Payment({1})));
  EXPECT_EQ(Await(Ask(ledger, Idempotent("k", Payment({5})))).sum(), 5);
  const auto next = Start();
  next.Tell(Idempotent("k", Payment({5})));
  EXPECT_EQ(Await(Ask(next, Idempotent("k", Payment({5})))).sum(), 5);
  EXPECT_EQ(Await(Ask(next, Look())).sum(), 6);
  EXPECT_THAT(AwaitError(Ask(next, Idempotent("k", Payment({7})))).message(),
              HasSubstr("used for a different message"));
}

TEST_F(KeyTest, ARefusalIsRepeatedToo) {
  const auto ledger = Start();
  EXPECT_FALSE(Ask(ledger, Idempotent("k", Payment({-1}))).Wait().ok());
  Await(Ask(ledger, Payment({5})));
  EXPECT_EQ(AwaitError(Ask(ledger, Idempotent("k", Payment({-1})))),
            absl::FailedPreconditionError("overdrawn"));
}

TEST_F(KeyTest, AReplyThatWasNeverStoredIsWorkedOutFromTheOldState) {
  const auto ledger = Start("a", {.snapshot_every = 2});
  Await(Ask(ledger, Payment({10})));
  faults_.before_commit = FailAt(2, absl::ResourceExhaustedError("full"));
  EXPECT_THAT(AwaitError(Ask(ledger, Idempotent("k", Payment({-7})))).message(),
              HasSubstr("events may have been stored: full"));
  EXPECT_EQ(Await(Ask(ledger, Payment({1}))).sum(), 4);
  // In the present state it would be an overdraft.
  for (int retry = 0; retry < 2; ++retry) {
    EXPECT_EQ(Await(Ask(ledger, Idempotent("k", Payment({-7})))).sum(), 3);
    EXPECT_EQ(Await(Ask(ledger, Look())).sum(), 4);
  }
  EXPECT_EQ(Stored().highest, 3);
}

TEST_F(KeyTest, ARetryFinishesAHandlerThatWasCutShort) {
  const auto ledger = Start();
  Pay pay = Payment({1, 10, 100});
  pay.set_apart(true);
  faults_.before_commit = FailAt(2, absl::ResourceExhaustedError("full"));
  EXPECT_THAT(AwaitError(Ask(ledger, Idempotent("k", pay))).message(),
              HasSubstr("events may have been stored: full"));
  EXPECT_EQ(Await(Ask(ledger, Idempotent("k", pay))).sum(), 111);
  EXPECT_EQ(Recovered().sum(), 111);
}

class Moody : public EventSourced<Moody, Total> {
 public:
  using Accepts = Messages<Paid>;
  explicit Moody(const std::atomic<bool>* sulks) : sulks_(sulks) {}
  Task<absl::StatusOr<Total>> On(const Paid& paid) {
    if (*sulks_) co_return absl::UnavailableError("not now");
    co_await Persist(paid);
    co_return state();
  }
  static void Apply(Total& total, const Paid& paid) {
    Ledger::Apply(total, paid);
  }

 private:
  const std::atomic<bool>* const sulks_;
};

TEST_F(KeyTest, ARetryThatFailsBeforeItsStoredEventsIsNotTheReply) {
  std::atomic<bool> sulks = false;
  const auto moody = system_.Spawn<Moody>("moody", &sulks);
  const auto ask = [&] {
    return moody.Ask(Idempotent("k", Paid()), kPatience);
  };
  faults_.before_commit = FailAt(2, absl::ResourceExhaustedError("full"));
  EXPECT_FALSE(ask().Wait().ok());
  sulks = true;
  EXPECT_EQ(OutcomeOf(AwaitError(ask())), Outcome::kUnknown);
  sulks = false;
  EXPECT_EQ(Await(ask()).events(), 1);
}

TEST_F(KeyTest, CopiesThatMeetInAReentrantActorPayOnce) {
  const auto ledger = Start("a", {}, /*reentrant=*/true);
  std::vector<Future<Total>> replies;
  for (int i = 0; i < 5; ++i) {
    replies.push_back(Ask(ledger, Idempotent("k", Payment({3}))));
  }
  for (auto& reply : replies) EXPECT_EQ(Await(std::move(reply)).sum(), 3);
  EXPECT_EQ(Stored().highest, 1);
}

TEST_F(KeyTest, OldKeysAreDeleted) {
  const auto ledger = Start("a", {.keep_keys_for = Duration(0)});
  for (int i = 0; i < 100; ++i) {
    Await(Ask(ledger, Idempotent(std::to_string(i), Payment({1}))));
  }
  EXPECT_LE(Stored().entries.size(), 2 * 17);
}

TEST_F(KeyTest, AProducersNumbersAreTakenOnce) {
  const auto send = [](const AnyRef& ledger, const char* producer, int number) {
    Await(ledger.Ask(Idempotent(SequencedKey(producer, number), Payment({1})),
                     kPatience));
  };
  const auto first = Start();
  for (const int number : {1, 2, 2, 1}) send(first, "p", number);
  const auto second = Start();
  for (const int number : {2, 3}) send(second, "p", number);
  send(second, "q", 1);
  EXPECT_EQ(Recovered().sum(), 4);
}

TEST_F(KeyTest, RetriesThroughRandomFaultsPayExactlyOnce) {
  const auto random = std::make_shared<std::mt19937>(7);
  faults_.before_commit = [random](Writes) {
    const unsigned draw = (*random)() % 10;
    if (draw == 0) return absl::ResourceExhaustedError("full");
    return draw == 1 ? Lost() : absl::OkStatus();
  };
  faults_.after_commit = [random](Writes) {
    return (*random)() % 5 == 0 ? Lost() : absl::OkStatus();
  };
  const auto ledger = Start("a", {.snapshot_every = 7});
  for (int i = 1; i <= 60; ++i) {
    const Idempotent pay(std::to_string(i),
                         i % 2 == 0 ? Payment({1}) : AsyncPayment(1));
    absl::StatusOr<Total> total;
    ASSERT_TRUE(
        Eventually([&] { return (total = Ask(ledger, pay).Wait()).ok(); }));
    ASSERT_EQ(total->sum(), i);
  }
  EXPECT_EQ(Stored().highest, 60);
}

}  // namespace
}  // namespace troupe::test::ledger
