// The bank on three daemons, which are killed in turn while money moves.
#include <atomic>
#include <cstdlib>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "bank.pb.h"
#include "google/protobuf/empty.pb.h"
#include "gtest/gtest.h"
#include "tests/common/environment.h"
#include "tests/system/harness/daemon.h"

namespace bank {
namespace {

using google::protobuf::Empty;
using troupe::test::Daemon;
using troupe::test::Eventually;

constexpr int kAccounts = 12;
constexpr int kOpeningBalance = 1000;
constexpr int kTellers = 6;

std::string PathOf(int account) {
  return "/entity/account/" + std::to_string(account);
}

// Nothing while an account does not answer, or owes.
std::optional<int64_t> Total(Daemon& daemon) {
  int64_t total = 0;
  for (int i = 0; i < kAccounts; ++i) {
    const auto account = daemon.Ask<AccountState>(PathOf(i), GetAccount());
    if (!account.ok() || !account->owed().empty()) return std::nullopt;
    total += account->balance();
  }
  return total;
}

TEST(BankExample, TheTotalIsConservedThroughCrashes) {
  const int crashes = troupe::test::NumberFrom("TROUPE_BANK_CRASHES", 3);
  const std::string yaml = troupe::test::ReadFile(BANK_YAML);
  troupe::test::TestCluster cluster(yaml.substr(yaml.find("journal:")), 3,
                                    BANK_DAEMON);
  ASSERT_TRUE(cluster.Start());
  Credit opening;
  opening.set_amount(kOpeningBalance);
  for (int i = 0; i < kAccounts; ++i) {
    ASSERT_EQ(cluster[0].Ask<Empty>(PathOf(i), opening).status(),
              absl::OkStatus());
  }

  std::atomic<int> transfers = 0;
  std::vector<std::jthread> tellers;
  for (int teller = 0; teller < kTellers; ++teller) {
    tellers.emplace_back([&, teller](const std::stop_token& stop) {
      for (std::mt19937 random(teller); !stop.stop_requested();) {
        Transfer transfer;
        transfer.set_to(std::to_string(random() % kAccounts));
        transfer.set_amount(1 + random() % 100);
        transfers += cluster[teller % 3]
                         .Ask<Empty>(PathOf(random() % kAccounts), transfer,
                                     std::chrono::seconds(5))
                         .ok();
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
      }
    });
  }
  for (int crash = 0; crash < crashes; ++crash) {
    const int before = transfers;
    ASSERT_TRUE(Eventually([&] { return transfers > before + 50; }));
    // The oldest has the outbox. The last crash takes every node.
    if (crash + 1 < crashes) {
      ASSERT_NE(cluster.Oldest(), nullptr);
      cluster.Oldest()->Kill();
    } else {
      for (Daemon& daemon : cluster) daemon.Kill();
      tellers.clear();
    }
    ASSERT_TRUE(cluster.Start());
  }

  // No money moves now but what was under way, so balances only rise. Whatever
  // is still to come is ahead of a last transfer to each account.
  constexpr int64_t kTotal = kAccounts * kOpeningBalance;
  ASSERT_TRUE(Eventually([&] { return Total(cluster[0]) >= kTotal; }))
      << Total(cluster[0]).value_or(-1);
  opening.set_amount(kAccounts * kTotal);
  ASSERT_TRUE(cluster[0].Ask<Empty>(PathOf(kAccounts), opening).ok());
  for (int i = 0; i < kAccounts; ++i) {
    Transfer last;
    last.set_to(std::to_string(i));
    last.set_amount(kTotal);
    ASSERT_TRUE(cluster[0].Ask<Empty>(PathOf(kAccounts), last).ok());
  }
  const int64_t expected = kTotal + opening.amount();
  EXPECT_TRUE(Eventually([&] { return Total(cluster[0]) >= expected; }));
  EXPECT_EQ(Total(cluster[0]), expected);
  RecordProperty("transfers", transfers);
}

}  // namespace
}  // namespace bank
