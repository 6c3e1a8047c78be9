// Metrics, logs, readiness and the commands that inspect, on real daemons.
#include <csignal>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "google/protobuf/struct.pb.h"
#include "node/src/json.h"
#include "node/src/observe/inspection.h"
#include "node/src/observe/stats.h"
#include "tests/observe/fixture.h"
#include "tests/system/harness/store_server.h"
#include "troupe/v1/inspect.pb.h"

namespace troupe::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr char kYaml[] = R"(
actors: {echo: {type: troupe.demo.Echo}}
entities:
  counter: {type: troupe.demo.Counter, shards: 16}
)";

std::string Scrape(Daemon& daemon) {
  return daemon.Http({"GET", "/metrics"}).value().body;
}

int ReadyStatus(Daemon& daemon) {
  return daemon.Http({"GET", "/readyz"}).value_or(node::HttpResponse{0}).status;
}

template <class Response>
Response Json(const Daemon& daemon, std::vector<std::string> command) {
  command.push_back("--json");
  const Finished run = daemon.Command(command);
  EXPECT_EQ(run.code, 0) << run.err;
  Response response;
  EXPECT_EQ(node::FromJson(run.out, response), absl::OkStatus());
  return response;
}

TEST(Metrics, PassPromtoolAndDoNotGrowWithWhatCallersSend) {
  TestCluster cluster(kYaml, 2);
  ASSERT_TRUE(cluster.Start());
  const auto call = [&](int from, int to) {
    for (int i = from; i < to; ++i) {
      const std::string name = absl::StrCat("n", i);
      ASSERT_TRUE(cluster[0]
                      .Ask<demo::Count>("/entity/counter/" + name, demo::Get())
                      .ok());
      ASSERT_FALSE(cluster[0].Tell("/user/" + name, demo::Get()).ok());
      ASSERT_FALSE(cluster[0].Ask<demo::Count>("/user/echo", demo::Get()).ok());
      ASSERT_TRUE(cluster[0].Http({"GET", "/" + name}).ok());
    }
  };
  call(0, 1);
  const std::string before = Scrape(cluster[0]);
  call(1, 100);
  const std::string after = Scrape(cluster[0]);
  EXPECT_EQ(std::ranges::count(after, '\n'), std::ranges::count(before, '\n'));

  const TempDir folder;
  const Finished check =
      RunProgram({"sh", "-c", "promtool check metrics <\"$0\"",
                  folder.Write("metrics", after)});
  EXPECT_EQ(check.code, 0) << check.out << check.err;

  std::set<std::string> series;
  for (const auto line : absl::StrSplit(after, '\n', absl::SkipEmpty())) {
    if (line[0] == '#') continue;
    EXPECT_TRUE(series.emplace(line.substr(0, line.rfind(' '))).second)
        << "twice: " << line;
  }

  const auto value = std::bind_front(ValueOf, after);
  EXPECT_EQ(value(R"(troupe_gateway_calls_total{call="ask",code="OK"})"), 100);
  EXPECT_EQ(
      value(R"(troupe_gateway_calls_total{call="tell",code="NOT_FOUND"})"),
      100);
  EXPECT_EQ(value(R"(troupe_gateway_ask_seconds_bucket{le="+Inf"})"), 200);
  EXPECT_EQ(value(R"(troupe_dead_letters_total{reason="unhandled"})"), 100);
  EXPECT_EQ(value(R"(troupe_cluster_members{status="up"})"), 2);
  EXPECT_EQ(value("troupe_ready"), 1);
  EXPECT_EQ(value("troupe_journal_up"), 1);
  EXPECT_GT(value("troupe_messages_total"), 100);
  EXPECT_GT(value(R"(troupe_remote_sent_messages_total{lane="data"})"), 0);
  EXPECT_GT(value(R"(troupe_remote_received_bytes_total{lane="control"})"), 0);
  const std::string entities = R"(troupe_sharding_entities{type="counter"})";
  EXPECT_TRUE(Eventually([&] {
    return ValueOf(Scrape(cluster[0]), entities) +
               ValueOf(Scrape(cluster[1]), entities) ==
           100;
  }));
}

TEST(Logs, AsJsonEachLineIsAnObjectWithTheActorAndTheTrace) {
  TestCluster cluster(kYaml, 1);
  cluster[0].options().overrides = {"node.log_format=json",
                                    "node.log_levels.cluster=error",
                                    "node.log_levels.grpc=debug"};
  cluster[0].options().prefix = {"env", "GRPC_VERBOSITY=debug"};
  ASSERT_TRUE(cluster.Start());
  const std::string trace(32, 'a');
  ASSERT_TRUE(
      cluster[0]
          .Http({"POST",
                 "/v1/tell/entity/counter/%22a%0A?type=troupe.demo.Ping",
                 "",
                 {{"traceparent",
                   "00-" + trace + "-" + std::string(16, 'b') + "-01"}}})
          .ok());
  ASSERT_TRUE(Eventually(
      [&] { return absl::StrContains(cluster[0].Log(), "dead letter"); }));
  ASSERT_EQ(cluster[0].Stop(), 0);
  const std::string log = cluster[0].Log();
  EXPECT_THAT(log, HasSubstr(R"("source":"grpc")"));
  for (const auto line : absl::StrSplit(log, '\n', absl::SkipEmpty())) {
    google::protobuf::Struct object;
    ASSERT_EQ(node::FromJson(line, object), absl::OkStatus()) << line;
    const auto field = [&](const char* name) {
      return (*object.mutable_fields())[name].string_value();
    };
    EXPECT_EQ(field("node"), cluster[0].address());
    EXPECT_THAT(field("time"), ContainsRegex("^20.*T.*Z$"));
    EXPECT_NE(field("source"), "cluster");
    if (!absl::StrContains(field("message"), "dead letter")) continue;
    EXPECT_EQ(field("level"), "warning");
    EXPECT_THAT(field("actor"), ContainsRegex("^/user/sharding/counter/"));
    EXPECT_EQ(field("trace_id"), trace);
  }
}

TEST(Readiness, FollowsMembershipAndTheLease) {
  TestCluster cluster(kYaml);
  cluster.SetSeeds();
  cluster[0].Start();
  ASSERT_TRUE(Eventually([&] { return ReadyStatus(cluster[0]) == 503; }));
  EXPECT_THAT(cluster[0].Http({"GET", "/readyz"})->body, HasSubstr("joining"));
  ASSERT_TRUE(cluster.Start());
  ASSERT_TRUE(cluster[0].AwaitReady());
  for (const int i : {1, 2}) cluster[i].Signal(SIGSTOP);
  EXPECT_TRUE(Eventually([&] { return ReadyStatus(cluster[0]) == 503; }));
  EXPECT_EQ(cluster[0].Http({"GET", "/healthz"})->status, 200);
  EXPECT_EQ(ValueOf(Scrape(cluster[0]), "troupe_ready"), 0);
  EXPECT_EQ(Json<v1::GetStatsResponse>(cluster[0], {"top"}).silent_size(), 2);
  for (const int i : {1, 2}) cluster[i].Signal(SIGCONT);
  EXPECT_TRUE(cluster[0].AwaitReady());
}

TEST(Readiness, FollowsTheJournal) {
  const auto store = StoreServer::Started(StoreKind::kRedis);
  TestCluster cluster("journal: {url: '" + store->url() + "'}", 1);
  ASSERT_TRUE(cluster.Start());
  ASSERT_TRUE(cluster[0].AwaitReady());
  store->Kill();
  ASSERT_TRUE(Eventually([&] { return ReadyStatus(cluster[0]) == 503; }));
  EXPECT_THAT(cluster[0].Http({"GET", "/readyz"})->body, HasSubstr("journal"));
  EXPECT_EQ(ValueOf(Scrape(cluster[0]), "troupe_journal_up"), 0);
  store->Start();
  EXPECT_TRUE(cluster[0].AwaitReady());
}

TEST(Readiness, FailsOnSigtermWhileTheGatewayStillForwards) {
  TestCluster cluster(kYaml, 2);
  cluster[0].options().overrides = {"node.drain=1h"};
  ASSERT_TRUE(cluster.Start());
  ASSERT_TRUE(cluster[0].AwaitReady());
  cluster[0].Signal(SIGTERM);
  ASSERT_TRUE(Eventually([&] { return ReadyStatus(cluster[0]) == 503; }));
  const auto pong = cluster[0].Ask<demo::Pong>(
      "troupe://test@" + cluster[1].address() + "/user/echo", demo::Ping());
  EXPECT_EQ(pong.value().node(), cluster[1].address());
  EXPECT_TRUE(
      cluster[0].Ask<demo::Count>("/entity/counter/a", demo::Get()).ok());
  cluster[0].Kill();
}

TEST(Commands, ShowTheWholeClusterFromAnyNode) {
  TestCluster cluster(kYaml, 2);
  ASSERT_TRUE(cluster.Start());
  Daemon& near = cluster[0];
  Daemon& far = cluster[1];

  const auto types = Json<v1::ListTypesResponse>(near, {"types"});
  EXPECT_THAT(types.entity_types(), testing::ElementsAre("counter"));
  int examples = 0;
  for (const auto& type : types.types()) {
    if (type.targets().empty()) continue;
    for (const auto& message : type.messages()) {
      const Finished sent = near.Command(
          {"ask", type.targets(0), message.type(), message.example()});
      EXPECT_EQ(sent.code, 0) << sent.err;
      ++examples;
    }
  }
  EXPECT_EQ(examples, 3);
  EXPECT_THAT(
      near.Command({"types"}).out,
      ContainsRegex(
          R"(Counter +/entity/counter/ID +troupe.demo.Add +\{"amount":"1"\})"));

  const auto place =
      Json<v1::LocateEntityResponse>(near, {"locate", "counter", "ID"});
  EXPECT_TRUE(place.running());
  EXPECT_FALSE(Json<v1::LocateEntityResponse>(near, {"locate", "counter", "x"})
                   .running());
  const std::string shard =
      absl::StrCat("/user/sharding/counter/", place.shard());
  EXPECT_THAT(near.Command({"actors", shard, "--member", place.node()}).out,
              HasSubstr("  " + shard + "/ID "));
  EXPECT_THAT(near.Command({"actors", "/user/nobody"}).err,
              HasSubstr("NOT_FOUND"));
  EXPECT_THAT(
      near.Command({"actors", "--member", Loopback(ReservePorts())}).err,
      HasSubstr("unknown member"));
  EXPECT_THAT(near.Command({"actors", "/entity/counter/ID"}).err,
              HasSubstr("not the path of an actor"));

  demo::Add add;
  add.set_amount(7);
  for (int i = 0; i < 3; ++i)
    ASSERT_FALSE(far.Ask<demo::Count>("/user/echo", add).ok());
  const auto letters =
      Json<v1::ListDeadLettersResponse>(near, {"dead-letters", "--limit", "1"});
  ASSERT_EQ(letters.letters_size(), 1);
  EXPECT_EQ(letters.letters(0).node(), far.address());
  EXPECT_EQ(letters.letters(0).reason(), "unhandled");
  EXPECT_EQ(letters.letters(0).count(), 3);
  EXPECT_EQ(letters.letters(0).payload(), R"({"amount":"7"})");

  EXPECT_TRUE(Eventually([&] {
    const auto stats = Json<v1::GetStatsResponse>(near, {"top"});
    return stats.nodes_size() == 2 && stats.history(0).entities() == 1;
  }));
  const Finished top = Troupe({"top", "--node", near.http_address()});
  EXPECT_THAT(top.out, HasSubstr(far.address()));
  EXPECT_THAT(top.out, Not(HasSubstr("\x1b")));
  EXPECT_THAT(near.Http({"GET", "/v1/stats?seconds=301"})->body,
              HasSubstr("at most 300"));
  EXPECT_EQ(near.Http({"GET", "/v1/actors?depth=x"})->status, 400);
  EXPECT_EQ(near.Http({"POST", "/v1/call/no.Such"})->status, 501);
}

TEST(StatsHistory, GivesRatesAndPercentilesOfTheLastSpanAlone) {
  troupe::Metrics metrics;
  DurationHistogram asks;
  double messages = 1000;
  const auto handle = metrics.Add([&](MetricWriter& out) {
    out.Counter("troupe_messages_total", "", messages);
    out.Histogram("troupe_gateway_ask_seconds", "", asks);
  });
  node::StatsHistory history;
  const Instant start = BootTime();
  asks.Record(std::chrono::minutes(1));
  history.Record(metrics.Collect(), start);
  messages += 500;
  for (int i = 0; i < 90; ++i) asks.Record(std::chrono::microseconds(700));
  for (int i = 0; i < 10; ++i) asks.Record(std::chrono::milliseconds(70));
  history.Record(metrics.Collect(), start + std::chrono::seconds(2));
  v1::Stats last = history.seconds().front();
  node::EstimatePercentiles(last);
  EXPECT_EQ(last.messages(), 250);
  EXPECT_NEAR(last.p50_seconds(), 0.00075, 0.00025);
  EXPECT_NEAR(last.p99_seconds(), 0.075, 0.025);
  EXPECT_EQ(history.seconds().back().messages(), 0);
}

TEST(Examples, CoverNestedRepeatedAndRecursiveTypes) {
  EXPECT_EQ(node::ExampleOf(kTypeOf<google::protobuf::Struct>),
            R"({"text":null})");
  v1::ListDeadLettersResponse letters;
  ASSERT_TRUE(
      node::FromJson(node::ExampleOf(kTypeOf<decltype(letters)>), letters)
          .ok());
  EXPECT_EQ(letters.letters(0).time().seconds(), 1);
  EXPECT_EQ(letters.silent(0).node(), "text");
}

}  // namespace
}  // namespace troupe::test
