// Daemons under load, and the signals that they meet in production.
#include "tests/system/faults/expect.h"
#include "tests/system/faults/trial.h"

namespace troupe::test {
namespace {

TEST(Killed, TheOldestAndThenTheYoungest) {
  Trial trial(4);
  TROUPE_ASSERT_OK(trial.Start());
  trial.Kill(*trial.ByAge().front());
  TROUPE_ASSERT_OK(trial.Recover());
  trial.Kill(*trial.ByAge().back());
  TROUPE_ASSERT_OK(trial.Recover());
  TROUPE_ASSERT_OK(trial.Finish());
}

TEST(Killed, AndBackOnTheSameAddressBeforeItIsMissed) {
  Trial trial;
  TROUPE_ASSERT_OK(trial.Start());
  for (int restart = 0; restart < 6; ++restart) {
    trial.Kill(*trial.ByAge().at(restart % 3));
    TROUPE_ASSERT_OK(trial.Start());
    TROUPE_ASSERT_OK(trial.Recover());
  }
  TROUPE_ASSERT_OK(trial.Finish());
}

TEST(Killed, AllAndBackAtOtherAddresses) {
  Trial trial;
  TROUPE_ASSERT_OK(trial.Start());
  for (Daemon& daemon : trial.cluster()) trial.Doom(daemon);
  for (Daemon& daemon : trial.cluster()) {
    daemon.Kill();
    daemon.options().port = ReservePorts();
  }
  TROUPE_ASSERT_OK(trial.Start());
  TROUPE_ASSERT_OK(trial.Recover());
  TROUPE_ASSERT_OK(trial.Finish());
}

// The relays are awaiting ledgers on the node that dies.
TEST(Killed, WhileAnotherJoinsAndEveryAskEnds) {
  Trial trial(4);
  TROUPE_ASSERT_OK(trial.Start(3));
  Daemon& oldest = *trial.ByAge().front();
  trial[3].Start();
  trial.Kill(oldest);
  TROUPE_ASSERT_OK(trial.Recover());
  ASSERT_EQ(trial.Running().size(), 3);
  TROUPE_ASSERT_OK(trial.Finish());
}

// It wakes with full sockets, due timers and entities that have successors.
TEST(Paused, PastItsLeaseItRunsNoOldEntityAndRejoins) {
  Trial trial;
  TROUPE_ASSERT_OK(trial.Start());
  for (const int age : {0, 2}) {
    std::vector<Daemon*> others = trial.ByAge();
    Daemon& victim = *others.at(age);
    std::erase(others, &victim);
    trial.Pause(victim);
    TROUPE_ASSERT_OK(trial.AwaitMembers(*others[0], 2));
    TROUPE_ASSERT_OK(trial.AwaitAnswers(others));
    trial.Resume(victim);
    TROUPE_ASSERT_OK(trial.Recover());
    ASSERT_TRUE(victim.Running());
  }
  TROUPE_ASSERT_OK(trial.Finish());
}

// No node is doomed, so the checkers allow no loss and no failed ask.
TEST(Restarted, InTurnLosingNothing) {
  Trial trial(3, Trial::Load::kHeavy);
  TROUPE_ASSERT_OK(trial.Start());
  for (const int age : {0, 0, 0, 2, 1, 0}) {
    TROUPE_ASSERT_OK(trial.Stop({trial.ByAge().at(age)}));
    TROUPE_ASSERT_OK(trial.Start());
  }
  TROUPE_ASSERT_OK(trial.Finish());
}

TEST(Restarted, AsReplacementsJoinLosingNothing) {
  Trial trial(6, Trial::Load::kHeavy);
  TROUPE_ASSERT_OK(trial.Start(3));
  for (int old = 0; old < 3; ++old) {
    Daemon& replacement = trial[old + 3];
    replacement.options().seeds = {trial[old + 1].address(),
                                   trial[old + 2].address()};
    replacement.Start();
    TROUPE_ASSERT_OK(trial.Stop({&trial[old]}));
    TROUPE_ASSERT_OK(trial.Settle());
  }
  TROUPE_ASSERT_OK(trial.Finish());
}

TEST(Restarted, AllAtOnceAndThenAtOtherAddresses) {
  Trial trial(3, Trial::Load::kHeavy);
  TROUPE_ASSERT_OK(trial.Start());
  for (const bool move : {false, true}) {
    TROUPE_ASSERT_OK(trial.StopAll());
    for (Daemon& daemon : trial.cluster()) {
      if (move) daemon.options().port = ReservePorts();
    }
    TROUPE_ASSERT_OK(trial.Start());
    TROUPE_ASSERT_OK(trial.Recover());
  }
  TROUPE_ASSERT_OK(trial.Finish());
}

TEST(Scaled, To10To2To0AndBackOverTheOldDataDirectories) {
  Trial trial(10);
  TROUPE_ASSERT_OK(trial.Start(3));
  TROUPE_ASSERT_OK(trial.Start(10));
  const std::vector<Daemon*> all = trial.Running();
  TROUPE_ASSERT_OK(trial.Stop({all.begin() + 2, all.end()}));
  TROUPE_ASSERT_OK(trial.Settle());
  TROUPE_ASSERT_OK(trial.StopAll());
  TROUPE_ASSERT_OK(trial.Start(3));
  TROUPE_ASSERT_OK(trial.Recover());
  TROUPE_ASSERT_OK(trial.Finish());
}

TEST(Saturated, ForLongerThanADropTakesNobodyIsSuspected) {
  constexpr std::chrono::seconds kDuration(5);
  // No sink runs meanwhile, so the flood piles up to the budget.
  Trial trial(3, Trial::Load::kOff, "node: {memory_budget: 256MiB}");
  TROUPE_ASSERT_OK(trial.Start());
  const int before = trial.Suspicions();
  const absl::StatusOr<uint64_t> sent = trial.Saturate(kDuration, kDuration);
  TROUPE_ASSERT_OK(sent.status());
  EXPECT_GT(*sent, 0);
  TROUPE_ASSERT_OK(trial.Settle());
  EXPECT_EQ(trial.Suspicions(), before);
}

}  // namespace
}  // namespace troupe::test
