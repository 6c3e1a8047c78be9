// What operators do to a store, rightly and wrongly, seen from real daemons.
#include "gmock/gmock.h"
#include "tests/system/persistence/depositors.h"

namespace troupe::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr char kAlice[] = "/entity/account/0-alice";

absl::StatusOr<int64_t> Deposit(Daemon& node, int64_t amount,
                                const std::string& key = "") {
  const auto balance =
      node.Ask<demo::Balance>(kAlice, DepositOf(amount), kPatience, key);
  if (!balance.ok()) return balance.status();
  return balance->amount();
}

absl::StatusOr<demo::Balance> BalanceOf(Daemon& node, const std::string& path) {
  return node.Ask<demo::Balance>(path, demo::GetBalance());
}

// Gives what the node said as it refused to start.
std::string Refusal(Daemon& node) {
  const size_t earlier = node.Log().size();
  node.Start();
  EXPECT_GT(node.Wait(), 0);
  return node.Log().substr(earlier);
}

int Accept(const Daemon& node) {
  return Troupe({"accept-journal", node.data_dir()}).code;
}

using Operations = testing::TestWithParam<StoreKind>;

INSTANTIATE_TEST_SUITE_P(Stores, Operations, testing::ValuesIn(kStoreKinds),
                         testing::PrintToStringParamName());

TEST_P(Operations, RestoresABackupTakenUnderLoadForABrandNewCluster) {
  const TempDir folder;
  {
    const auto store = StoreServer::Started(GetParam());
    Bank old(*store, 2);
    ASSERT_TRUE(old.Start());
    ASSERT_EQ(Deposit(old[0], 5, "first").value(), 5);
    ASSERT_EQ(Deposit(old[1], 7).value(), 12);
    Depositors load(*store, "account", {&old[0], &old[1]}, kPatience);
    ASSERT_TRUE(load.AwaitProgress());
    store->Backup(folder.Path("backup"));
    ASSERT_EQ(Deposit(old[0], 100).value(), 112);
  }
  const auto store = StoreServer::Started(GetParam());
  store->Restore(folder.Path("backup"));
  Bank bank(*store, 2);
  ASSERT_TRUE(bank.Start());
  EXPECT_EQ(Deposit(bank[1], 5, "first").value(), 5);
  EXPECT_EQ(Deposit(bank[0], 1).value(), 13);
  // Each client deposited 1, 2, 3...
  for (int shard = 0; shard < Bank::kShards; ++shard) {
    const std::string id = std::to_string(shard) + "-client";
    const int64_t count = StoredDeposits(*store, "account", id).value().size();
    EXPECT_GE(count, 2);
    EXPECT_EQ(BalanceOf(bank[0], "/entity/account/" + id).value().amount(),
              count * (count + 1) / 2);
  }
}

TEST_P(Operations, ReportsAStoreThatWentBackwardsUntilItIsAccepted) {
  const TempDir folder;
  const auto store = StoreServer::Started(GetParam());
  Bank bank(*store, 1);
  ASSERT_TRUE(bank.Start());
  ASSERT_EQ(Deposit(bank[0], 5).value(), 5);
  store->Backup(folder.Path("backup"));
  ASSERT_EQ(Deposit(bank[0], 7).value(), 12);
  ASSERT_EQ(bank[0].Stop(), 0);

  store->Restore(folder.Path("backup"));
  EXPECT_THAT(Refusal(bank[0]),
              AllOf(HasSubstr("backwards"), HasSubstr("accept-journal")));
  ASSERT_EQ(Accept(bank[0]), 0);
  ASSERT_TRUE(bank.Start());
  EXPECT_EQ(Deposit(bank[0], 1).value(), 6);
}

TEST_P(Operations, NeverReadsAFlushedStoreAsEmptyAccounts) {
  const auto store = StoreServer::Started(GetParam());
  Bank bank(*store, 1);
  ASSERT_TRUE(bank.Start());
  ASSERT_EQ(Deposit(bank[0], 5).value(), 5);

  store->Flush();
  EXPECT_THAT(Deposit(bank[0], 1).status().ToString(), HasSubstr("wiped"));
  for (const char* path : {kAlice, "/entity/account/1-bob"}) {
    EXPECT_THAT(BalanceOf(bank[0], path).status().ToString(),
                HasSubstr("wiped"));
  }
  bank[0].Kill();
  EXPECT_THAT(Refusal(bank[0]),
              AllOf(HasSubstr("wiped"), HasSubstr("accept-journal")));
  ASSERT_EQ(Accept(bank[0]), 0);
  ASSERT_TRUE(bank.Start());
  EXPECT_EQ(Deposit(bank[0], 1).value(), 1);
}

// The copy has the members' identity, and all of their commits so far.
TEST_P(Operations, RefusesAJoinerWithACopyOfTheStore) {
  const TempDir folder;
  const auto store = StoreServer::Started(GetParam());
  const auto copy = StoreServer::Started(GetParam());
  Bank bank(*store, 2);
  bank[0].options().seeds = bank[1].options().seeds = {bank[0].address()};
  bank[0].Start();
  ASSERT_TRUE(bank.AwaitSpread());
  ASSERT_EQ(Deposit(bank[0], 5).value(), 5);
  store->Backup(folder.Path("backup"));
  copy->Restore(folder.Path("backup"));

  bank[1].options().overrides = {"journal.url=" + copy->url()};
  EXPECT_THAT(Refusal(bank[1]), HasSubstr("the journal's store"));
  EXPECT_EQ(bank[0].Members().value().members_size(), 1);
  EXPECT_EQ(Deposit(bank[0], 1).value(), 6);
}

using Servers = Operations;

INSTANTIATE_TEST_SUITE_P(Stores, Servers,
                         testing::Values(StoreKind::kRedis,
                                         StoreKind::kPostgres),
                         testing::PrintToStringParamName());

TEST_P(Servers, KeepsThePasswordOutOfAllThatANodeSays) {
  const auto store = StoreServer::Started(GetParam(), {.password = "hunter/2"});
  const auto no_password =
      Not(testing::AnyOf(HasSubstr("hunter"), HasSubstr("%68%75")));
  Bank bank(*store, 1);
  bank.Set("node.log_level=debug");
  ASSERT_TRUE(bank.Start());
  ASSERT_EQ(Deposit(bank[0], 5).value(), 5);
  store->Kill();
  EXPECT_THAT(Deposit(bank[0], 1).status().ToString(),
              AllOf(HasSubstr("out of reach"), no_password));
  store->Start();
  ASSERT_EQ(bank[0].Stop(), 0);

  const TempDir folder;
  const std::string url = store->url();
  const std::string scheme = url.substr(0, url.find(':'));
  const std::string place = url.substr(url.find('@'));
  const std::string file = folder.Write("node.yaml", "name: a");
  for (const std::string& wrong :
       {scheme + "://troupe:hunter" + place, scheme + "://troupe:hunter",
        scheme + "://troupe:a@hunter/b" + place,
        scheme + "x://troupe:hunter" + place,
        scheme + "://" + place.substr(1) + "?password=hunter"}) {
    SCOPED_TRACE(wrong);
    bank.Set("journal.url=" + wrong);
    EXPECT_THAT(Refusal(bank[0]), HasSubstr("journal.url"));
    const Finished checked =
        Troupe({"check", file, "--set", "journal.url=" + wrong});
    EXPECT_THAT(checked.out + checked.err,
                AllOf(HasSubstr("url"), no_password));
  }
  EXPECT_THAT(bank[0].Log(), no_password);
}

TEST_P(Servers, RefusesToStartOnOneThatDoesNotSync) {
  const std::string setting =
      GetParam() == StoreKind::kRedis ? "appendfsync=everysec" : "fsync=off";
  const auto store = StoreServer::Started(GetParam(), {.settings = {setting}});
  Bank bank(*store, 1);
  EXPECT_THAT(Refusal(bank[0]),
              HasSubstr(setting.substr(0, setting.find('=')) + " is '"));
}

}  // namespace
}  // namespace troupe::test
