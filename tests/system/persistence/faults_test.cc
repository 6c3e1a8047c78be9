// Persistent entities in real daemons, through crashes, moves and outages.
#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "tests/common/environment.h"
#include "tests/system/faults/expect.h"
#include "tests/system/faults/network.h"
#include "tests/system/persistence/depositors.h"

namespace troupe::test {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string VaultIn(uint32_t shard) {
  return absl::StrCat("/entity/vault/", shard);
}

// Returns once the vault waits at the gate.
std::future<absl::StatusOr<demo::Balance>> Linger(Bank& bank, Daemon& node,
                                                  uint32_t shard,
                                                  bool blocking) {
  bank::Linger linger;
  linger.set_blocking(blocking);
  auto reply = std::async(std::launch::async, [=, &node] {
    return node.Ask<demo::Balance>(VaultIn(shard), linger);
  });
  EXPECT_TRUE(Eventually([&] {
    return std::filesystem::exists(
        bank.Shared(absl::StrCat("waiting-", shard)));
  }));
  return reply;
}

using Durability = testing::TestWithParam<StoreKind>;

INSTANTIATE_TEST_SUITE_P(Stores, Durability, testing::ValuesIn(kStoreKinds),
                         testing::PrintToStringParamName());

// Each round kills a node and the store, in either order or together. SQLite
// lives in the nodes, so killing it means killing them all.
TEST_P(Durability, KeepsEachAcknowledgedDepositOnceThroughKills) {
  const int rounds = NumberFrom("TROUPE_KILL_ROUNDS", 3);
  const auto store = StoreServer::Started(GetParam());
  Bank bank(*store);
  ASSERT_TRUE(bank.Start());
  Depositors load(*store, "account", {&bank[0], &bank[1], &bank[2]},
                  seconds(1));
  std::mt19937 random(1);
  const auto kill_store = [&] {
    if (GetParam() != StoreKind::kSqlite) return store->Kill();
    for (Daemon& node : bank.cluster()) node.Signal(SIGKILL);
    for (Daemon& node : bank.cluster()) node.Wait();
  };
  const auto recover = [&] {
    store->Start();
    return bank.cluster().Start() && load.AwaitProgress();
  };

  ASSERT_TRUE(load.AwaitProgress());
  for (int round = 0; round < rounds; ++round) {
    SCOPED_TRACE(absl::StrCat("round ", round));
    bank[random() % 3].Kill();
    // Now and then the others drop it, and take over its shards.
    if (round % 10 == 1) ASSERT_TRUE(load.AwaitProgress());
    if (round % 3 == 0) ASSERT_TRUE(recover());
    kill_store();
    ASSERT_TRUE(recover());
  }
  TROUPE_ASSERT_OK(load.Audit(bank[0]));
  EXPECT_GT(load.failures(), 0);
  std::cout << load.acknowledged() << " deposits acknowledged, and "
            << load.failures() << " asks failed\n";
}

TEST_P(Durability, RunsNoEntityTwiceAsNodesJoinAndLeave) {
  const auto store = StoreServer::Started(GetParam());
  Bank bank(*store);
  ASSERT_TRUE(bank.Start());
  Depositors load(*store, "vault", {&bank[0]}, kPatience);
  for (const int node : {1, 2}) {
    ASSERT_TRUE(load.AwaitProgress());
    ASSERT_EQ(bank[node].Stop(), 0);
    ASSERT_TRUE(load.AwaitProgress());
    ASSERT_TRUE(bank.Start());
  }
  ASSERT_TRUE(load.AwaitProgress());
  TROUPE_ASSERT_OK(load.Audit(bank[0]));
  EXPECT_THAT(load.errors(), IsEmpty());
  EXPECT_EQ(ReadFile(bank.Shared("overlaps")), "");
}

TEST_P(Durability, MovesAnEntityOnlyAfterItsSlowHandler) {
  const auto store = StoreServer::Started(GetParam());
  Bank bank(*store, 2);
  bank[0].options().seeds = bank[1].options().seeds = {bank[0].address()};
  bank[0].Start();
  ASSERT_TRUE(bank.AwaitSpread());
  std::vector<std::future<absl::StatusOr<demo::Balance>>> slow, later;
  for (uint32_t shard = 0; shard < Bank::kShards; ++shard) {
    slow.push_back(Linger(bank, bank[0], shard, /*blocking=*/false));
  }
  bank[1].Start();
  ASSERT_TRUE(bank.cluster().AwaitWhole());
  for (uint32_t shard = 0; shard < Bank::kShards; ++shard) {
    later.push_back(std::async(std::launch::async, [&bank, shard] {
      return bank[1].Ask<demo::Balance>(VaultIn(shard), DepositOf(10));
    }));
  }
  // Long enough for several attempts to move them.
  EXPECT_EQ(later[0].wait_for(seconds(1)), std::future_status::timeout);
  EXPECT_THAT(bank.ShardsOf(bank[1]), IsEmpty());

  std::ofstream(bank.Shared("open")).close();
  for (auto& reply : slow) EXPECT_EQ(reply.get().value().amount(), 2);
  for (auto& reply : later) EXPECT_EQ(reply.get().value().amount(), 12);
  ASSERT_TRUE(bank.AwaitSpread());
  for (const uint32_t shard : bank.ShardsOf(bank[1])) {
    const demo::Balance moved =
        bank[0].Ask<demo::Balance>(VaultIn(shard), bank::Fill()).value();
    EXPECT_EQ(moved.amount(), 12);
    EXPECT_EQ(moved.node(), bank[1].address());
  }
  EXPECT_EQ(ReadFile(bank.Shared("overlaps")), "");
}

// The successor only reads, so nothing but the epoch can refuse the write.
TEST_P(Durability, RefusesTheLateWriteAndSurvivesTheLateClaimOfAnOldOwner) {
  const auto store = StoreServer::Started(GetParam());
  Bank bank(*store);
  ASSERT_TRUE(bank.Start());
  Daemon& old_owner = *bank.cluster().Oldest();
  Daemon& other = &old_owner == &bank[0] ? bank[1] : bank[0];
  const uint32_t shard = bank.ShardsOf(old_owner).at(0);
  const auto ask = [&](const google::protobuf::Message& message) {
    return other.Ask<demo::Balance>(VaultIn(shard), message, seconds(1));
  };
  auto late = Linger(bank, old_owner, shard, /*blocking=*/true);
  old_owner.Signal(SIGSTOP);
  ASSERT_TRUE(Eventually([&] { return ask(bank::Fill()).ok(); }));
  std::ofstream(bank.Shared("open")).close();
  old_owner.Signal(SIGCONT);
  ASSERT_TRUE(Eventually([&] {
    return old_owner.Metric("troupe_journal_failed_writes_total") > 0;
  }));
  EXPECT_FALSE(late.get().ok());
  EXPECT_THAT(StoredDeposits(*store, "vault", std::to_string(shard)).value(),
              ElementsAre(1));

  ASSERT_TRUE(bank.AwaitSpread());
  ASSERT_TRUE(Eventually([&] { return ask(bank::Fill()).ok(); }));
  const std::string fence = absl::StrCat("vault/", shard);
  EXPECT_GT(store->Connector()().value()->Claim({&fence, 1}).value().at(0), 2);
  EXPECT_THAT(other.Ask<demo::Balance>(VaultIn(shard), DepositOf(100))
                  .status()
                  .ToString(),
              HasSubstr("nothing was stored"));
  EXPECT_EQ(
      other.Ask<demo::Balance>(VaultIn(shard), DepositOf(10)).value().amount(),
      11);
}

TEST_P(Durability, FailsClearlyInAnOutageAndRecoversWithNoRestart) {
  const auto store = StoreServer::Started(GetParam());
  Bank bank(*store, 2);
  ASSERT_TRUE(bank.Start());
  Depositors load(*store, "account", {&bank[0], &bank[1]}, kPatience);
  ASSERT_TRUE(load.AwaitProgress());

  store->Kill();
  const auto fresh = bank[0].Ask<demo::Balance>(VaultIn(0), DepositOf(1));
  EXPECT_EQ(fresh.status().code(), absl::StatusCode::kUnavailable);
  EXPECT_THAT(fresh.status().ToString(), HasSubstr("vault/0 cannot recover"));
  ASSERT_TRUE(Eventually([&] { return load.failures() >= Bank::kShards; }));
  EXPECT_THAT(load.errors(), Contains(HasSubstr(GetParam() == StoreKind::kSqlite
                                                    ? "database is locked"
                                                    : "out of reach")));

  store->Start();
  ASSERT_TRUE(load.AwaitProgress());
  TROUPE_ASSERT_OK(load.Audit(bank[0]));
  EXPECT_EQ(
      bank[0].Ask<demo::Balance>(VaultIn(0), DepositOf(5)).value().amount(), 5);
}

TEST_P(Durability, RecoversADeadNodesEntitiesInTurnWhileOthersAnswer) {
  constexpr int kLimit = 8;
  const int vaults = NumberFrom("TROUPE_STORM_ENTITIES", 2000);
  const auto store = StoreServer::Started(GetParam());
  Bank bank(*store);
  bank.Set(absl::StrCat("journal.max_recoveries=", kLimit));
  ASSERT_TRUE(bank.Start());
  const std::vector<uint32_t> doomed = bank.ShardsOf(bank[2]);
  const std::string bystander = VaultIn(bank.ShardsOf(bank[1]).at(0));
  const auto sweep = [&](uint32_t deposits) {
    return bank[0]
        .Ask<bank::Swept>("/user/teller", SweepOf(doomed, vaults, deposits, 3))
        .status();
  };
  const auto visit = [&] {
    return bank[0].Ask<demo::Balance>(bystander, DepositOf(1)).status();
  };
  TROUPE_ASSERT_OK(sweep(3));
  TROUPE_ASSERT_OK(visit());

  bank[2].Kill();
  ASSERT_TRUE(bank.AwaitSpread());
  auto storm = std::async(std::launch::async, sweep, 0);
  while (storm.wait_for(milliseconds(5)) != std::future_status::ready) {
    TROUPE_ASSERT_OK(visit());
    ASSERT_LE(bank[1].Metric("troupe_journal_recoveries{state=\"running\"}"),
              kLimit);
  }
  TROUPE_ASSERT_OK(storm.get());
  for (const int node : {0, 1}) {
    EXPECT_EQ(bank[node].Metric("troupe_journal_failed_recoveries_total"), 0);
  }
}

// Redis ends when it cannot write its log, and PostgreSQL may, so the test
// starts them again as a service manager would.
void FillTheDiskAndEmptyIt(StoreKind kind) {
  const TempDir disk;
  ASSERT_EQ(RunProgram({"mount", "-t", "tmpfs", "-o", "size=96m", "none",
                        disk.Path("")})
                .code,
            0);
  const absl::Cleanup unmount = [&] { RunProgram({"umount", disk.Path("")}); };
  const auto store = StoreServer::Started(kind, {.parent = disk.Path("")});
  Bank bank(*store, 1);
  ASSERT_TRUE(bank.Start());
  Depositors load(*store, "account", {&bank[0]}, kPatience);
  ASSERT_TRUE(load.AwaitProgress());

  ASSERT_THAT(
      RunProgram({"dd", "if=/dev/zero", "of=" + disk.Path("filler"), "bs=1M"})
          .err,
      HasSubstr("No space"));
  ASSERT_TRUE(Eventually([&] { return load.failures() > 0; }));
  EXPECT_THAT(load.errors(),
              Contains(testing::ContainsRegex("full|No space|out of reach")));

  std::filesystem::remove(disk.Path("filler"));
  store->Start();
  ASSERT_TRUE(load.AwaitProgress());
  TROUPE_ASSERT_OK(load.Audit(bank[0]));
}

TEST_P(Durability, GivesErrorsOnAFullDiskAndRecoversWithSpace) {
  if (!Network::Run(0, [](Network&) { FillTheDiskAndEmptyIt(GetParam()); })) {
    GTEST_SKIP() << "a mount of its own needs root";
  }
}

}  // namespace
}  // namespace troupe::test
