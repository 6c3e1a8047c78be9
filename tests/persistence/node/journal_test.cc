// The journal in real daemons.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sqlite3.h>

#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "node/demo/demo_types.h"
#include "node/src/journal/url.h"
#include "tests/system/harness/daemon.h"
#include "troupe/demo/demo.pb.h"
#include "troupe/node/journal_config.h"
#include "troupe/node/node.h"
#include "troupe/persistence/sqlite.h"

namespace troupe::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kAccounts[] =
    "entities: {account: {type: troupe.demo.Account}}\n";

int64_t Deposit(Daemon& node, const std::string& entity, int64_t amount) {
  demo::Deposit deposit;
  deposit.set_amount(amount);
  const auto balance = node.Ask<demo::Balance>("/entity/" + entity, deposit);
  EXPECT_EQ(balance.status(), absl::OkStatus());
  return balance.ok() ? balance->amount() : -1;
}

// As docs/journal.md says to.
void BackUp(const std::string& from, const std::string& to) {
  sqlite3* database = nullptr;
  sqlite3_open(from.c_str(), &database);
  sqlite3_busy_timeout(database, 60'000);
  EXPECT_EQ(sqlite3_exec(database, ("VACUUM INTO '" + to + "'").c_str(),
                         nullptr, nullptr, nullptr),
            SQLITE_OK);
  sqlite3_close(database);
}

class JournalTest : public ::testing::Test {
 protected:
  std::string Url(const std::string& name) const {
    return "journal.url=sqlite:" + folder_.Path(name);
  }

  const TempDir folder_;
};

TEST_F(JournalTest,
       TheDefaultFileKeepsAccountsThroughAKillAndShowsTheirEvents) {
  TestCluster cluster(kAccounts, 1);
  Daemon& node = cluster[0];
  ASSERT_TRUE(cluster.Start());
  const auto ask = [&](const char* type, const char* json, const char* key) {
    return node.Command({"ask", "/entity/account/alice", type, json, "--key",
                         key, "--timeout", "60s"});
  };
  const Finished first = ask("troupe.demo.Deposit", R"({"amount": 9})", "k1");
  EXPECT_THAT(first.out, HasSubstr(R"("amount":"9")"));
  EXPECT_EQ(ask("troupe.demo.Withdraw", R"({"amount": 4})", "k2").code, 0);
  EXPECT_THAT(ask("troupe.demo.Withdraw", R"({"amount": 6})", "k3").err,
              HasSubstr("insufficient funds"));
  node.Kill();
  ASSERT_TRUE(cluster.Start());
  EXPECT_EQ(ask("troupe.demo.Deposit", R"({"amount": 9})", "k1").out,
            first.out);
  EXPECT_EQ(Deposit(node, "account/alice", 1), 6);
  EXPECT_TRUE(std::filesystem::exists(node.data_dir() + "/journal.db"));

  EXPECT_EQ(node.Command({"journal"}).out, "account alice\n");
  EXPECT_THAT(node.Command({"journal", "account", "alice"}).out,
              HasSubstr(R"("key":"k1","eventType":"troupe.demo.Deposited",)"
                        R"("event":{"amount":"9"}})"));
  EXPECT_THAT(node.Command({"journal", "--tag", "withdrawal"}).out,
              AllOf(HasSubstr("Withdrawn"), Not(HasSubstr("Deposited"))));
}

TEST_F(JournalTest, AnotherStoreOrAnOlderOneIsRefusedUntilItIsAccepted) {
  TestCluster cluster(kAccounts, 1);
  Daemon& node = cluster[0];
  node.options().overrides = {Url("live.db")};
  ASSERT_TRUE(cluster.Start());
  Deposit(node, "account/a", 1);
  BackUp(folder_.Path("live.db"), folder_.Path("backup.db"));
  Deposit(node, "account/a", 10);
  EXPECT_THAT(Troupe({"accept-journal", node.data_dir()}).err,
              HasSubstr("stop it first"));
  ASSERT_EQ(node.Stop(), 0);

  for (const auto& [file, cause] : {std::pair("mistyped.db", "is another one"),
                                    {"backup.db", "has gone backwards"}}) {
    node.options().overrides = {Url(file)};
    node.Start();
    EXPECT_GT(node.Wait(), 0);
    EXPECT_THAT(node.Log(), HasSubstr(cause));
  }
  EXPECT_THAT(node.Log(),
              HasSubstr("troupe accept-journal " + node.data_dir()));
  ASSERT_EQ(Troupe({"accept-journal", node.data_dir()}).code, 0);
  ASSERT_TRUE(cluster.Start());
  EXPECT_EQ(Deposit(node, "account/a", 100), 101);
}

TEST_F(JournalTest, AJoinerWithACopyOrItsOwnFileIsRefusedAndThenWelcome) {
  TestCluster cluster(kAccounts, 1);
  cluster[0].options().overrides = {Url("live.db")};
  ASSERT_TRUE(cluster.Start());
  for (int i = 0; i < 20; ++i)
    Deposit(cluster[0], absl::StrCat("account/", i), 1);
  BackUp(folder_.Path("live.db"), folder_.Path("copy.db"));

  Daemon& joiner = cluster.Add();
  joiner.options().seeds = {cluster[0].address()};
  for (const auto& overrides : {std::vector{Url("copy.db")}, {}}) {
    joiner.options().overrides = overrides;
    joiner.Start();
    EXPECT_GT(joiner.Wait(), 0);
  }
  EXPECT_THAT(joiner.Log(), HasSubstr("the journal's store"));
  joiner.options().overrides = {Url("live.db")};
  joiner.Start();
  ASSERT_TRUE(joiner.AwaitReady());
  ASSERT_EQ(cluster[0].Stop(), 0);
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(Deposit(joiner, absl::StrCat("account/", i), 1), 2);
  }
}

// As with a server that was cloned: nothing but a write tells them apart.
TEST_F(JournalTest, AJoinerWhoseWritesNoMemberSeesIsTakenOut) {
  const auto start = [&](const char* file, const std::string& seed) {
    Config config{.name = "test", .listen = Loopback(ReservePorts())};
    config.cluster.seeds = {seed.empty() ? config.listen : seed};
    config.Section<JournalConfig>().store = SqliteStore(folder_.Path(file));
    return Node::Start(config, demo::DemoTypes(),
                       {.log = [](const LogRecord&) {}})
        .value();
  };
  const auto member = start("live.db", "");
  ASSERT_TRUE(member->Get<Journal>().Claim("fence").Wait().ok());
  BackUp(folder_.Path("live.db"), folder_.Path("copy.db"));

  const auto sharer = start("live.db", member->address());
  EXPECT_EQ(sharer->Get<Journal>().Claim("fence").Wait().value().epoch, 2);
  const auto clone = start("copy.db", member->address());
  EXPECT_THAT(clone->Get<Journal>().Claim("fence").Wait().status().message(),
              HasSubstr("only a copy"));
  EXPECT_TRUE(Eventually(
      [&] { return clone->cluster().state().phase == NodePhase::kDowned; }));
}

TEST_F(JournalTest, ABackupServesANewClusterUnderANewTypeName) {
  {
    TestCluster old(kAccounts, 1);
    old[0].options().overrides = {Url("live.db")};
    ASSERT_TRUE(old.Start());
    Deposit(old[0], "account/a", 7);
    BackUp(folder_.Path("live.db"), folder_.Path("backup.db"));
  }
  TestCluster cluster(
      "entities: {wallet: {type: troupe.demo.Account, shards: 16}}\n", 1);
  Daemon& node = cluster[0];
  node.options().overrides = {Url("backup.db")};
  ASSERT_TRUE(cluster.Start());
  EXPECT_TRUE(Eventually([&] {
    return node.Log().find("'account', which nothing here claims") !=
           std::string::npos;
  }));
  ASSERT_EQ(node.Stop(), 0);
  node.options().overrides.push_back("entities.wallet.stored_as=account");
  ASSERT_TRUE(cluster.Start());
  EXPECT_EQ(Deposit(node, "wallet/a", 1), 8);
  EXPECT_EQ(node.Command({"journal", "wallet"}).out, "account a\n");
}

TEST_F(JournalTest, NoPasswordIsPrinted) {
  const std::string server = Loopback(ReservePorts());
  for (const std::string& url :
       {"redis://:hunter2@" + server, "redis://:a@?hunter2@" + server,
        "postgresql://me:hunter2@" + server + "/db",
        "postgresql://" + server + "/db?password=a@hunter2",
        "mysql://me:hunter2@" + server, std::string("password=hunter2")}) {
    EXPECT_THAT(node::Redacted(url), Not(HasSubstr("hunter2")));
  }
  for (const std::string& url :
       {"redis://:hunter2@" + server,
        "postgresql://me:hunter2@" + server + "/db",
        "mysql://me:hunter2@" + server, std::string("redis://:hunter2")}) {
    const std::string file = folder_.Write(
        "node.yaml",
        absl::StrCat("name: test\nnode: {listen: ", Loopback(ReservePorts()),
                     "}\njournal: {patience: 0s, url: '", url, "'}\n"));
    for (const char* command : {"check", "node"}) {
      const Finished run = Troupe({command, file});
      EXPECT_THAT(run.out + run.err,
                  AllOf(HasSubstr("url"), Not(HasSubstr("hunter2"))));
    }
  }
}

}  // namespace
}  // namespace troupe::test
