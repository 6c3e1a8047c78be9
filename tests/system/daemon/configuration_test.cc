// What the keys of a file do to real daemons, at the start and on a reload.
#include <csignal>
#include <future>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/substitute.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/system/harness/daemon.h"
#include "troupe/core/outcome.h"
#include "troupe/demo/demo.pb.h"

namespace troupe::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// A daemon with a file of its own.
class Configured : public Daemon {
 public:
  explicit Configured(const std::string& yaml, std::unique_ptr<TempDir> folder =
                                                   std::make_unique<TempDir>())
      : Daemon(folder->Path("node.yaml"), {.binary = TROUPE_CUSTOM_DAEMON}),
        folder_(std::move(folder)) {
    Write(yaml);
  }

  // `yaml` starts on the second line.
  void Write(const std::string& yaml) {
    folder_->Write("node.yaml", "name: test\n" + yaml + "\n");
  }

  [[nodiscard]] bool Run() {
    Start();
    return AwaitReady();
  }

  [[nodiscard]] bool Join(Daemon& seed) {
    options().seeds = {seed.address()};
    return Run();
  }

  Finished Reload(const std::string& yaml) {
    Write(yaml);
    return Command({"reload"});
  }

  std::string Uri(const std::string& path) const {
    return "troupe://test@" + address() + path;
  }

  [[nodiscard]] bool AwaitLog(const std::string& text) const {
    return Eventually([&] { return absl::StrContains(Log(), text); });
  }

  // How many of them answer a round of asks.
  size_t CountRoutees(const std::string& router) {
    std::set<std::string> routees;
    for (int i = 0; i < 12; ++i) {
      const auto reply = Ask<demo::Computed>(router, demo::Compute());
      EXPECT_EQ(reply.status(), absl::OkStatus());
      if (reply.ok()) routees.insert(reply->routee());
    }
    return routees.size();
  }
  [[nodiscard]] bool AwaitRoutees(const std::string& router, size_t count) {
    return Eventually([&] { return CountRoutees(router) == count; });
  }

 private:
  const std::unique_ptr<TempDir> folder_;
};

demo::Ping Ping(std::string text) {
  demo::Ping ping;
  ping.set_text(std::move(text));
  return ping;
}

int64_t AddOne(Daemon& daemon, const std::string& target) {
  demo::Add add;
  add.set_amount(1);
  const auto count = daemon.Ask<demo::Count>(target, add);
  EXPECT_EQ(count.status(), absl::OkStatus());
  return count.ok() ? count->value() : -1;
}

constexpr char kCounter[] = "{type: troupe.demo.Counter}";

TEST(Reload, DeploysWhatIsNewAndLeavesTheRestRunning) {
  Configured node(
      absl::Substitute("actors: {a: $0}\nentities: {e: $0}", kCounter));
  ASSERT_TRUE(node.Run());
  EXPECT_EQ(AddOne(node, "/user/a"), 1);
  EXPECT_EQ(AddOne(node, "/entity/e/x"), 1);
  EXPECT_EQ(node.Command({"reload"}).out, "Nothing has changed.\n");

  node.Write(absl::Substitute(
      "actors: {a: $0, b: $0}\nentities: {e: $0, f: $0}\nsingletons: {s: $0}",
      kCounter));
  EXPECT_EQ(
      node.Command({"reload", "--json"}).out,
      R"({"changes":["actors.b: added","entities.f: added","singletons.s: added"]})"
      "\n");
  EXPECT_EQ(AddOne(node, "/user/a"), 2);
  EXPECT_EQ(AddOne(node, "/entity/e/x"), 2);
  for (const char* added : {"/user/b", "/entity/f/x", "/singleton/s"})
    EXPECT_EQ(AddOne(node, added), 1) << added;
  EXPECT_EQ(node.Command({"singletons"}).out,
            "NAME  NODE\ns     " + node.address() + "\n");
  EXPECT_EQ(node.Stop(), 0);
}

TEST(Reload, ComesBySighupAndByHttpToo) {
  Configured node("");
  ASSERT_TRUE(node.Run());
  node.Write("actor: {}");
  node.Signal(SIGHUP);
  ASSERT_TRUE(node.AwaitLog("node.yaml:2: actor: unknown key"));
  node.Write(absl::Substitute("actors: {a: $0}", kCounter));
  node.Signal(SIGHUP);
  ASSERT_TRUE(node.AwaitLog("reloaded actors.a: added"));
  EXPECT_EQ(AddOne(node, "/user/a"), 1);

  node.Write(absl::Substitute("actors: {a: $0, b: $0}", kCounter));
  const auto answer = node.Http({"POST", "/v1/reload"});
  ASSERT_TRUE(answer.ok()) << answer.status();
  EXPECT_THAT(answer->body, HasSubstr("actors.b: added"));
}

TEST(Reload, AnythingThatCannotChangeRefusesTheWholeFile) {
  const std::string actors =
      absl::Substitute("actors: {old: $0, new: $0}\n", kCounter);
  Configured node(
      absl::Substitute("actors: {old: $0}\nentities: {e: $0}", kCounter));
  ASSERT_TRUE(node.Run());
  const std::pair<const char*, const char*> cases[] = {
      {"entities: {e: {type: troupe.demo.Counter, shards: 9}}",
       "node.yaml:3: entities.e.shards: cannot change from 256 to 9 without a "
       "restart"},
      {"", "entities.e: cannot be removed"},
      {"entities: {e: {type: Nope}}", "node.yaml:3: entities.e.type: unknown"},
      {"entities: {e: ", "not valid YAML"}};
  for (const auto& [rest, cause] : cases) {
    const Finished refused = node.Reload(actors + rest);
    EXPECT_EQ(refused.code, 2);
    EXPECT_THAT(refused.err, HasSubstr(cause));
    EXPECT_TRUE(absl::IsNotFound(
        node.Ask<demo::Count>("/user/new", demo::Get()).status()));
  }
  EXPECT_EQ(node.Reload(actors + "entities: {e: " + kCounter + "}").code, 0);
  EXPECT_EQ(AddOne(node, "/user/new"), 1);
}

TEST(Reload, ATypeIsAddedNodeByNodeAndOnlyWithTheSameShards) {
  Configured first("");
  Configured second("");
  second.options().seeds = {first.address()};
  ASSERT_TRUE(first.Run());
  ASSERT_TRUE(second.Run());
  constexpr char kFile[] =
      "actors: {a: $0}\nentities: {e: {type: troupe.demo.Counter, shards: $1}}";
  ASSERT_EQ(first.Reload(absl::Substitute(kFile, kCounter, 8)).code, 0);
  for (int i = 0; i < 20; ++i) AddOne(first, absl::StrCat("/entity/e/", i));

  const Finished refused = second.Reload(absl::Substitute(kFile, kCounter, 9));
  EXPECT_EQ(refused.code, 1);
  EXPECT_THAT(refused.err, HasSubstr("node.yaml:3: entities: "));
  EXPECT_FALSE(second.Ask<demo::Count>("/user/a", demo::Get()).ok());

  const Finished taken = second.Reload(absl::Substitute(kFile, kCounter, 8));
  ASSERT_EQ(taken.code, 0) << taken.err;
  EXPECT_TRUE(Eventually([&] {
    return absl::StrContains(first.Command({"shards", "e"}).out,
                             second.address());
  }));
  for (int i = 0; i < 20; ++i)
    EXPECT_EQ(AddOne(second, absl::StrCat("/entity/e/", i)), 2);
}

TEST(Reload, APersistentTypeIsRefusedWhereTheJournalsDiffer) {
  Configured first("");
  Configured second("");
  second.options().seeds = {first.address()};
  ASSERT_TRUE(first.Run());
  ASSERT_TRUE(second.Run());
  constexpr char kFile[] = "entities: {a: {type: troupe.demo.Account}}";
  ASSERT_EQ(first.Reload(kFile).code, 0);
  EXPECT_EQ(
      first.Ask<demo::Balance>("/entity/a/x", demo::GetBalance()).status(),
      absl::OkStatus());
  const Finished refused = second.Reload(kFile);
  EXPECT_EQ(refused.code, 1);
  EXPECT_THAT(refused.err, HasSubstr("journal"));
  EXPECT_FALSE(second.Shards("a").ok());

  EXPECT_EQ(second.Reload("singletons: {s: {type: troupe.demo.Account}}").code,
            1);
  EXPECT_EQ(second.Command({"singletons"}).out, "NAME  NODE\n");
}

TEST(Reload, ResizesEachKindOfPoolAndLosesNoMessage) {
  const auto file = [](int size) {
    return absl::Substitute(R"(
actors:
  plain: {type: test.Slow, router: {pool: $0}}
  elastic: {type: test.Slow, router: {resizer: {min: $0, max: $0}}}
  spread: {type: test.Slow, router: {cluster: {max_per_node: $0}}}
  master: {type: test.Master}
  fixed: {type: test.Master}
deployment:
  /user/*/workers: {router: {pool: $0}}
  /user/fixed/workers: {router: {pool: 3}})",
                            size);
  };
  Configured node(file(2));
  ASSERT_TRUE(node.Run());
  ASSERT_TRUE(node.AwaitLog("this node is up"));
  auto load = std::async(std::launch::async, [&] {
    return node.Command({"load", "/user/plain", "troupe.demo.Compute",
                         R"({"n": 1})", "--duration", "1s", "--timeout", "1m"});
  });
  for (int i = 0; load.wait_for(0s) != std::future_status::ready; ++i) {
    ASSERT_EQ(node.Reload(file(1 + i % 5)).code, 0);
  }
  EXPECT_EQ(load.get().code, 0);
  for (const int size : {4, 1}) {
    ASSERT_EQ(node.Reload(file(size)).code, 0);
    for (const char* router :
         {"/user/plain", "/user/elastic", "/user/spread", "/user/master"}) {
      EXPECT_TRUE(node.AwaitRoutees(router, size)) << router << " " << size;
    }
    EXPECT_TRUE(node.AwaitRoutees("/user/fixed", 3));
  }
}

TEST(Reload, ANewActorBringsTheDeploymentOfItsChildren) {
  Configured node("");
  ASSERT_TRUE(node.Run());
  const std::string deployment =
      "deployment: {/user/master/workers: {router: {pool: 3}}}\n";
  EXPECT_THAT(node.Reload(deployment).err, HasSubstr("cannot be added"));
  EXPECT_EQ(
      node.Reload(deployment + "actors: {master: {type: test.Master}}").code,
      0);
  EXPECT_TRUE(node.AwaitRoutees("/user/master", 3));
}

TEST(Reload, OneThatWaitsForTheClusterDoesNotHoldUpAStop) {
  Configured node("");
  node.options().seeds = {Loopback(ReservePorts())};
  node.Start();
  ASSERT_TRUE(Eventually([&] { return node.Members().ok(); }));
  node.Write(absl::Substitute("entities: {e: $0}", kCounter));
  node.Signal(SIGHUP);
  EXPECT_EQ(node.Stop(), 0);
  const std::string log = node.Log();
  ASSERT_THAT(log, HasSubstr("the reload is refused"));
  EXPECT_THAT(log, Not(HasSubstr("within 10s")));
}

TEST(Reload, ChangesTheLogLevel) {
  Configured node("node: {log_level: error}");
  ASSERT_TRUE(node.Run());
  EXPECT_EQ(node.Log(), "");
  EXPECT_EQ(node.Reload("node: {log_level: info}").code, 0);
  EXPECT_THAT(node.Log(), HasSubstr("log_level: changed from error to info"));
  EXPECT_EQ(node.Reload("node: {log_level: warning}").code, 0);
  EXPECT_EQ(node.Stop(), 0);
  EXPECT_THAT(node.Log(), Not(HasSubstr("stopping")));
}

TEST(Keys, DrainFailsReadinessAtOnceAndServesOn) {
  Configured node(
      absl::Substitute("node: {drain: 1h}\nentities: {e: $0}", kCounter));
  ASSERT_TRUE(node.Run());
  node.Signal(SIGTERM);
  ASSERT_TRUE(node.AwaitLog("draining for 1h"));
  EXPECT_EQ(node.Http({"GET", "/readyz"})->status, 503);
  EXPECT_EQ(node.Http({"GET", "/healthz"})->status, 200);
  EXPECT_EQ(AddOne(node, "/entity/e/x"), 1);
  node.Signal(SIGINT);
  EXPECT_EQ(node.Wait(), 1);
}

TEST(Keys, DrainComesOnTopOfTheShutdownTimeout) {
  Configured node("node: {drain: 6s, shutdown_timeout: 5s}");
  ASSERT_TRUE(node.Run());
  const Instant start = BootTime();
  EXPECT_EQ(node.Stop(), 0);
  EXPECT_GE(BootTime() - start, 6s);
}

TEST(Keys, AllocationAndShardFunctionPlaceTheEntities) {
  TestCluster cluster(
      "entities: {e: {type: troupe.demo.Counter, shards: 4, allocation: "
      "test.Youngest, shard_function: test.Length}}",
      3, TROUPE_CUSTOM_DAEMON);
  ASSERT_TRUE(cluster.Start());
  const std::string youngest = cluster[0].Members()->members(2).address();
  for (const char* id : {"a", "b", "cc", "ddddd"})
    AddOne(cluster[0], absl::StrCat("/entity/e/", id));
  std::vector<int> entities;
  EXPECT_TRUE(Eventually([&] {
    entities.clear();
    const auto listed = cluster[1].Shards("e");
    if (!listed.ok()) return false;
    for (const auto& shard : listed->shards()) {
      if (shard.node() == youngest) entities.push_back(shard.entities());
    }
    return entities.size() == 4;
  }));
  EXPECT_THAT(entities, ElementsAre(0, 3, 1, 0));
}

TEST(Keys, AResizerGrowsThePoolUnderLoadAndShrinksItAfter) {
  Configured node(R"(actors:
  keeps: {type: test.Slow, router: {resizer: {max: 3, pressure_threshold: 2, backoff_threshold: 0}}}
  sheds: {type: test.Slow, router: {pool: 5, resizer: {min: 2, max: 5, backoff_threshold: 0.9}}})");
  ASSERT_TRUE(node.Run());
  ASSERT_TRUE(node.AwaitRoutees("/user/keeps", 1));
  // It grows only while every routee has a backlog. With a fixed number in
  // flight, the first would keep all of it; a burst is shared out evenly.
  EXPECT_TRUE(Eventually([&] {
    const Finished burst = node.Command(
        {"load", "/user/keeps", "troupe.demo.Compute", R"({"n": 10})",
         "--count", "60", "--concurrency", "60", "--timeout", "1m"});
    EXPECT_EQ(burst.code, 0) << burst.err;
    return node.CountRoutees("/user/keeps") == 3;
  }));
  EXPECT_TRUE(node.AwaitRoutees("/user/sheds", 2));
}

constexpr char kEcho[] = "actors: {echo: {type: troupe.demo.Echo}}";

TEST(Keys, AMessagePastMaxMessageFailsAlone) {
  Configured sender("remote: {max_message: 2KiB}");
  Configured far(kEcho);
  ASSERT_TRUE(sender.Run() && far.Join(sender));
  const std::string echo = far.Uri("/user/echo");
  const absl::Status large =
      sender.Ask<demo::Pong>(echo, Ping(std::string(3000, 'x'))).status();
  EXPECT_EQ(OutcomeOf(large), Outcome::kNotDelivered) << large;
  EXPECT_THAT(large.ToString(), HasSubstr("2048"));
  EXPECT_EQ(sender.Ask<demo::Pong>(echo, Ping(std::string(1000, 'x'))).status(),
            absl::OkStatus());
}

TEST(Keys, MaxQueuedBoundsWhatWaitsForAStalledPeer) {
  Configured sender("remote: {max_queued: 1MiB, max_message: 512KiB}");
  Configured far(kEcho);
  sender.options().overrides = {"cluster.drop_after=10m"};
  far.options().overrides = sender.options().overrides;
  ASSERT_TRUE(sender.Run() && far.Join(sender));
  const std::string echo = far.Uri("/user/echo");
  ASSERT_TRUE(sender.Ask<demo::Pong>(echo, Ping("")).ok());
  far.Signal(SIGSTOP);
  // A quarter of the default, and more than the sockets hold.
  const demo::Ping large = Ping(std::string(256 << 10, 'x'));
  absl::Status refusal;
  for (int i = 0; i < 256 && refusal.ok(); ++i)
    refusal = sender.Tell(echo, large);
  ASSERT_EQ(OutcomeOf(refusal), Outcome::kNotDelivered) << refusal;
  EXPECT_TRUE(sender.AwaitLog("already wait to be sent to " + far.address()));
  far.Signal(SIGCONT);
  EXPECT_TRUE(
      Eventually([&] { return sender.Ask<demo::Pong>(echo, Ping("")).ok(); }));
}

TEST(Keys, WatchTimeoutSaysWhenASilentNodesActorHasEnded) {
  const std::string watcher = "actors: {watcher: {type: test.Watcher}}\n";
  Configured hasty(watcher + "remote: {watch_timeout: 1s}");
  Configured patient(watcher + "remote: {watch_timeout: 1h}");
  Configured far(kEcho);
  ASSERT_TRUE(hasty.Run() && patient.Run() && far.Run());
  for (Daemon* node : {&hasty, &patient}) {
    ASSERT_EQ(
        node->Ask<demo::Pong>("/user/watcher", Ping(far.Uri("/user/echo")))
            .status(),
        absl::OkStatus());
  }
  far.Kill();
  const auto ended = [](Daemon& node) {
    return node.Ask<demo::Count>("/user/watcher", demo::Get())->value();
  };
  EXPECT_TRUE(Eventually([&] { return ended(hasty) == 1; }));
  EXPECT_EQ(ended(patient), 0);
}

TEST(Keys, ANodeRunsFromLayersAndTheEnvironment) {
  const TempDir folder;
  const std::string base = folder.Write("base.yaml", R"(name: test
node: {zone: ${ZONE:-none}, roles: ${ROLES}, version: 1}
actors: {a: {type: troupe.demo.Counter, settings: {start: 1}}})");
  const std::string site =
      folder.Write("site.yaml", "actors: {a: {settings: {start: ${START}}}}");
  // The harness names one file, so a shell adds the other.
  Daemon node(base, {.prefix = {"env", "ROLES=api, web", "START=40", "sh", "-c",
                                R"(exec "$@" "$0")", site}});
  node.Start();
  ASSERT_TRUE(node.AwaitReady());
  EXPECT_EQ(AddOne(node, "/user/a"), 41);
  const auto self = node.Members()->members(0);
  EXPECT_EQ(self.zone(), "none");
  EXPECT_THAT(self.roles(), ElementsAre("api", "web"));
}

}  // namespace
}  // namespace troupe::test
