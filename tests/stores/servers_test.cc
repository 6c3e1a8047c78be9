// What only the stores with a server have: URLs, logins, settings, silence.
#include <csignal>
#include <future>

#include "gmock/gmock.h"
#include "persistence/conformance/src/client.h"
#include "tests/system/harness/store_server.h"
#include "troupe/persistence/postgres.h"
#include "troupe/persistence/redis.h"

namespace troupe::test {
namespace {

using conformance::Append;
using conformance::Client;
using conformance::Must;
using conformance::Stream;
using enum absl::StatusCode;
using testing::HasSubstr;
using testing::Not;

// Expects no part of a password either.
void ExpectError(const absl::Status& status, absl::StatusCode code,
                 const std::string& text) {
  EXPECT_EQ(status.code(), code) << status;
  EXPECT_THAT(status.ToString(), HasSubstr(text));
  EXPECT_THAT(status.ToString(), Not(HasSubstr("secret")));
}

absl::Status Commit(Client& store, const StoreMark& seen,
                    const StoreWrite& write) {
  return store->Commit(seen, {&write, 1}).status();
}

TEST(RedisUrl, NamesTheFaultAndNeverThePassword) {
  const std::pair<const char*, const char*> cases[] = {
      {"redis://", "host is missing"},
      {"redis://:secret@", "host is missing"},
      {"redis://user:secret", "port"},
      {"redis://:secret@localhost:0", "port"},
      {"redis://:secret@localhost:65536", "port"},
      {"redis://user:secret:1", "colon"},
      {"redis://:secret@localhost/x", "database"},
      {"redis://:secret%zz@localhost", "%25"},
      {"redis://localhost?password=secret", "no parameters"},
      {"rediss://:secret@localhost", "TLS"},
      {"redis:secret", "no Redis URL"},
  };
  for (const auto& [url, cause] : cases) {
    SCOPED_TRACE(url);
    ExpectError(RedisStore(url).status(), kInvalidArgument, cause);
  }
  for (const char* url : {"redis://localhost", "redis://[::1]", "redis://h/",
                          "redis://u:a@b/c?@[::1]:1/3"}) {
    EXPECT_TRUE(RedisStore(url).ok()) << url;
  }
}

TEST(PostgresUrl, NamesTheFaultAndNeverThePassword) {
  const std::pair<const char*, const char*> cases[] = {
      {"postgresql://u:a@secret@localhost/db", "an @"},
      {"postgresql://u:secret/a@localhost/db", "an @"},
      {"postgresql://localhost?password=a@secret", "an @"},
      {"postgresql://u:secret", "port"},
      {"postgresql://u:secret%zz@localhost", "malformed"},
      {"postgresql://u:secret@[::1/db", "malformed"},
      {"postgresql://localhost?password=a&secret=b", "unknown parameter"},
      {"password=secret", "no PostgreSQL URL"},
  };
  for (const auto& [url, cause] : cases) {
    SCOPED_TRACE(url);
    ExpectError(PostgresStore(url).status(), kInvalidArgument, cause);
  }
  EXPECT_TRUE(PostgresStore("postgres://u:p@a:1,b:2/db?sslmode=require").ok());
}

class Served : public testing::TestWithParam<StoreKind> {
 protected:
  bool redis() const { return GetParam() == StoreKind::kRedis; }
};

INSTANTIATE_TEST_SUITE_P(Stores, Served,
                         testing::Values(StoreKind::kRedis,
                                         StoreKind::kPostgres),
                         testing::PrintToStringParamName());

TEST_P(Served, LogsInWithAnyPasswordAndNeverRepeatsIt) {
  const std::string password = "secret @:/?#%&'\"";
  const auto server = StoreServer::Started(GetParam(), {.password = password});
  const StoreConnector right = server->Connector();
  EXPECT_EQ(Client(right).Claim("a").epoch, 1);
  for (const char* wrong : {"another secret", ""}) {
    server->options().password = wrong;
    ExpectError(server->Connector()().status(), kUnauthenticated, "password");
  }
  server->Kill();
  ExpectError(right().status(), kUnavailable, "127.0.0.1");
}

TEST_P(Served, RefusesSettingsThatCouldLoseEvents) {
  const auto server = StoreServer::Started(GetParam());
  using Settings = std::vector<std::string>;
  for (const std::string& setting :
       redis() ? Settings{"appendonly=no", "appendfsync=everysec",
                          "appendfsync=no", "no-appendfsync-on-rewrite=yes",
                          "maxmemory-policy=allkeys-lru"}
               : Settings{"fsync=off", "full_page_writes=off",
                          "synchronous_commit=off"}) {
    server->Kill();
    server->options().settings = {setting};
    server->Start();
    ExpectError(server->Connector()().status(), kFailedPrecondition,
                setting.substr(0, setting.find('=')) + " is '");
  }
}

TEST_P(Served, NoticesARestoreAFlushAndANewerLayout) {
  const auto server = StoreServer::Started(GetParam());
  const TempDir folder;
  const StoreWrite write = Append(Stream("a"), 1, {"y"});
  const StoreRead read = {.stream = Stream("a")};
  Client first(server->Connector());
  first.Commit(Append(Stream("a"), 0, {"x"}));
  server->Backup(folder.Path("backup"));
  first.Commit(write);
  const StoreMark seen = Must(first->Mark());

  server->Restore(folder.Path("backup"));
  Client store(server->Connector());
  ExpectError(Commit(store, seen, write), kDataLoss, "backwards");
  EXPECT_EQ(store.Dump(Stream("a")), "highest 1, 1=x");

  server->Execute(redis() ? "HSET troupe:meta layout 2"
                          : "UPDATE troupe.meta SET layout = 2");
  ExpectError(server->Connector()().status(), kFailedPrecondition, "layout 2");

  server->Flush();
  EXPECT_EQ(Must(store->Mark()).identity, "");
  ExpectError(Commit(store, seen, write), kDataLoss, "wiped");
  ExpectError(store->Read(seen, {&read, 1}).status(), kDataLoss, "wiped");
}

TEST_P(Served, StoresNoSequelInAFlushedStore) {
  const auto server = StoreServer::Started(GetParam());
  Client store(server->Connector());
  const StoreMark seen = Must(store->Mark());
  store.Commit(Append(Stream("a"), 0, {"x"}));
  server->Flush();
  ExpectError(Commit(store, seen, Append(Stream("a"), 1, {"y"})), kDataLoss,
              "wiped");
  EXPECT_EQ(Client(server->Connector()).Dump(Stream("a")), "highest 0");
}

TEST_P(Served, StillCountsALastEventThatHasVanished) {
  const auto server = StoreServer::Started(GetParam());
  {
    Client store(server->Connector());
    store.Commit(Append(Stream("a"), 0, {"x"}));
    store.Commit(Append(Stream("a"), 1, {"y"}));
  }
  server->Execute(redis() ? "RPOP troupe:e:1:t:a"
                          : "DELETE FROM troupe.events WHERE sequence = 2");
  EXPECT_EQ(Client(server->Connector()).Dump(Stream("a")), "highest 2, 1=x");
}

// The large write fills the socket, so both sending and receiving time out.
TEST_P(Served, GivesUpOnASilentServer) {
  const auto server = StoreServer::Started(GetParam());
  Client reader(server->Connector()), writer(server->Connector());
  writer.Commit(Append(Stream("a"), 0, {"x"}));
  server->Signal(SIGSTOP);
  auto connecting = std::async([&] { return server->Connector()().status(); });
  auto reading = std::async([&] { return reader->Mark().status(); });
  ExpectError(
      Commit(writer, {}, Append(Stream("a"), 1, {std::string(16 << 20, 'x')})),
      kUnavailable, "no answer");
  ExpectError(reading.get(), kUnavailable, "no answer");
  ExpectError(connecting.get(), kUnavailable, "out of reach");
}

TEST_P(Served, SurvivesWritingToADeadServer) {
  const auto server = StoreServer::Started(GetParam());
  Client store(server->Connector());
  server->Kill();
  const auto earlier = std::signal(SIGPIPE, SIG_DFL);
  for (int attempt = 0; attempt < 3; ++attempt) {
    ExpectError(
        Commit(store, {}, Append(Stream("a"), 0, {std::string(1 << 20, 'x')})),
        kUnavailable, "out of reach");
  }
  std::signal(SIGPIPE, earlier);
}

TEST(Redis, OutOfMemoryAppliesNothingAndStillReads) {
  const auto server = StoreServer::Started(StoreKind::kRedis);
  Client store(server->Connector());
  const StoreMark seen = Must(store->Mark());
  store.Commit(Append(Stream("a"), 0, {"x"}));
  server->Execute("CONFIG SET maxmemory 1");
  // First as a sequel, and then in full.
  for (int attempt = 0; attempt < 2; ++attempt) {
    ExpectError(Commit(store, seen, Append(Stream("a"), 1, {"no"})),
                kResourceExhausted, "maxmemory");
  }
  EXPECT_EQ(Client(server->Connector()).Dump(Stream("a")), "highest 1, 1=x");
  server->Execute("CONFIG SET maxmemory 0");
  EXPECT_EQ(store.Commit(Append(Stream("a"), 1, {"y"})),
            WriteVerdict::kApplied);
}

TEST(Redis, KeepsDatabasesApartAndLogsInAsAUser) {
  const auto server = StoreServer::Started(StoreKind::kRedis);
  const std::string place = server->url().substr(sizeof("redis://") - 1);
  server->Execute("ACL SETUSER app on >secret ~troupe:* +@all -@admin");
  const StoreConnector user = *RedisStore("redis://app:secret@" + place + "/1");
  ExpectError(user().status(), kFailedPrecondition, "allow CONFIG GET");
  server->Execute("ACL SETUSER app +config|get");
  Client(user).Commit(Append(Stream("a"), 0, {"x"}));
  EXPECT_EQ(Client(user).Dump(Stream("a")), "highest 1, 1=x");
  EXPECT_EQ(Client(server->Connector()).Dump(Stream("a")), "highest 0");
}

}  // namespace
}  // namespace troupe::test
