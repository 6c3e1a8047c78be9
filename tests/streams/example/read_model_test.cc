// The example, as a process that is killed again and again beside a daemon.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <map>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "node/src/cli/process.h"
#include "tests/system/harness/daemon.h"
#include "troupe/demo/demo.pb.h"

namespace troupe::test {
namespace {

constexpr int kCrashes = 12;

// Deposits and withdraws until told to stop. Gives the daemon's balances.
std::map<std::string, int64_t> Trade(Daemon& daemon,
                                     const std::atomic<bool>& stop) {
  std::map<std::string, int64_t> balances;
  for (int n = 0; !stop; ++n) {
    const std::string id = absl::StrCat("customer-", n % 7);
    const std::string target = "/entity/account/" + id;
    demo::Deposit deposit;
    deposit.set_amount(10 + n);
    demo::Withdraw withdraw;
    withdraw.set_amount(1);
    const absl::StatusOr<demo::Balance> balance =
        n >= 7 && n % 3 == 0 ? daemon.Ask<demo::Balance>(target, withdraw)
                             : daemon.Ask<demo::Balance>(target, deposit);
    EXPECT_TRUE(balance.ok()) << balance.status();
    if (!balance.ok()) break;
    balances[id] = balance->amount();
  }
  return balances;
}

// Kills it once it has reported `commits`.
void RunAndCrash(const std::string& journal, const std::string& output,
                 int commits) {
  const auto process =
      node::Process::Start({.command = {TROUPE_READ_MODEL, journal, "--follow"},
                            .stdout_file = output,
                            .orphan_signal = SIGKILL});
  ASSERT_TRUE(process.ok()) << process.status();
  ASSERT_TRUE(Eventually([&] {
    const std::string text = ReadFile(output);
    return std::count(text.begin(), text.end(), '\n') >= commits;
  }));
  (*process)->Signal(SIGKILL);
  EXPECT_EQ((*process)->Wait(kPatience), 128 + SIGKILL);
}

TEST(ReadModel, MissesNothingAndCountsNothingTwiceThroughCrashes) {
  const TempDir folder;
  const std::string journal = folder.Path("journal.db");
  TestCluster cluster(
      absl::StrCat("journal: {url: 'sqlite:", journal, "'}\n",
                   "entities: {account: {type: troupe.demo.Account}}\n"),
      /*nodes=*/1);
  ASSERT_TRUE(cluster.Start());

  std::atomic<bool> stop = false;
  std::map<std::string, int64_t> balances;
  std::thread trader([&] { balances = Trade(cluster[0], stop); });
  for (int run = 0; run < kCrashes && !HasFailure(); ++run)
    RunAndCrash(journal, folder.Path(absl::StrCat("run-", run)), 1 + run % 3);
  stop = true;
  trader.join();

  std::string expected;
  for (const auto& [id, balance] : balances)
    absl::StrAppend(&expected, id, " ", balance, "\n");
  // The second run has nothing left to read, and must change nothing.
  for (int run = 0; run < 2; ++run) {
    const Finished finished = RunProgram({TROUPE_READ_MODEL, journal});
    EXPECT_EQ(finished.code, 0) << finished.err;
    EXPECT_EQ(finished.out, expected);
  }
}

}  // namespace
}  // namespace troupe::test
