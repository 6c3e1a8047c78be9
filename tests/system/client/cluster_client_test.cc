#include "troupe/remote/cluster_client.h"

#include <gmock/gmock.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include "tests/system/harness/daemon.h"
#include "troupe/core/system.h"
#include "troupe/demo/demo.pb.h"
#include "troupe/testkit/probe.h"

namespace troupe::test {
namespace {

using std::chrono::milliseconds;
using ::testing::HasSubstr;
using testkit::Await;
using testkit::AwaitError;

constexpr char kFile[] = R"(
actors: {echo: {type: troupe.demo.Echo}}
entities: {counter: {type: troupe.demo.Counter, shards: 12}}
)";

demo::Add AddOne() {
  demo::Add add;
  add.set_amount(1);
  return add;
}

demo::Ping Ping(const std::string& text) {
  demo::Ping ping;
  ping.set_text(text);
  return ping;
}

ClusterClient ClientOf(ActorSystem& system, TestCluster& cluster) {
  ClientOptions options;
  for (const Daemon& daemon : cluster)
    options.contacts.push_back(daemon.address());
  return ClusterClient::Start(system, options).value();
}

Daemon& InUse(const ClusterClient& client, TestCluster& cluster) {
  Daemon* daemon = nullptr;
  EXPECT_TRUE(Eventually([&] {
    return (daemon = cluster.Find(client.node())) != nullptr &&
           daemon->Running();
  }));
  return *daemon;
}

TEST(ClusterClientTest, KeepsOrderAndFailsBadMessagesAlone) {
  TestCluster cluster(kFile, 1);
  ASSERT_TRUE(cluster.Start());
  ActorSystem system;
  const ClusterClient client = ClientOf(system, cluster);
  const AnyRef counter = client.Entity("counter", "a/b \xC3\xA9");
  for (int i = 0; i < 20'000; ++i) ASSERT_TRUE(counter.Tell(AddOne()));

  const AnyRef echo = client.At("/user/echo");
  const auto refusal = [](Future<Message> ask) {
    const absl::Status status = AwaitError(std::move(ask));
    EXPECT_EQ(OutcomeOf(status), Outcome::kNotDelivered) << status;
    return std::string(status.message());
  };
  EXPECT_THAT(refusal(echo.Ask(7)), HasSubstr("only a protobuf"));
  EXPECT_THAT(refusal(echo.Ask(Ping(std::string(17 << 20, 'x')))),
              HasSubstr("the limit is"));
  EXPECT_THAT(refusal(client.At("/system/x").Ask(Ping(""))),
              HasSubstr("is not /user"));
  EXPECT_THAT(refusal(client.At("/user/\xFF").Ask(Ping(""))),
              HasSubstr("no actor"));
  EXPECT_THAT(refusal(client.Entity("counter", "\xFF").Ask(Ping(""))),
              HasSubstr("UTF-8"));
  EXPECT_THAT(refusal(client.Entity("countr", "a").Ask(Ping(""))),
              HasSubstr("did you mean 'counter'"));
  EXPECT_THAT(
      refusal(
          client.At("troupe://test@" + Loopback(ReservePorts()) + "/user/echo")
              .Ask(Ping(""))),
      HasSubstr("is not a member"));
  EXPECT_THAT(client.Subscribe("news", echo, {.group = "\n"})
                  .Wait()
                  .status()
                  .ToString(),
              HasSubstr("the group"));
  EXPECT_FALSE(client.Subscribe("\xFF", echo).Wait().ok());
  const uint64_t dead = system.DeadLetters();
  client.At("/user/nobody").Tell(Ping(""));

  EXPECT_EQ(Await(counter.Ask<demo::Count>(demo::Get(), kPatience)).value(),
            20'000);
  EXPECT_EQ(system.DeadLetters(), dead + 1);
  EXPECT_EQ(
      Await(echo.Ask<demo::Pong>(Ping(std::string(8 << 20, 'x')), kPatience))
          .text()
          .size(),
      8 << 20);
}

TEST(ClusterClientTest, ARollingRestartLosesAndRepeatsNothing) {
  TestCluster cluster(kFile);
  ASSERT_TRUE(cluster.Start());
  ActorSystem system;
  const ClusterClient client = ClientOf(system, cluster);
  const AnyRef counter = client.Entity("counter", "alice");
  std::jthread load([&](const std::stop_token& stop) {
    std::deque<Future<demo::Count>> asks;
    for (int64_t expected = 1; !stop.stop_requested() || !asks.empty();
         ++expected) {
      while (!stop.stop_requested() && asks.size() < 50)
        asks.push_back(counter.Ask<demo::Count>(AddOne(), kPatience));
      if (asks.empty()) break;
      const absl::StatusOr<demo::Count> count = asks.front().Wait();
      asks.pop_front();
      ASSERT_TRUE(count.ok()) << count.status();
      ASSERT_EQ(count->value(), expected);
      if (expected % 50 == 0) std::this_thread::sleep_for(milliseconds(2));
    }
  });
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(InUse(client, cluster).Stop(), 0);
    ASSERT_TRUE(cluster.Start());
  }
}

TEST(ClusterClientTest, WhatMayHaveArrivedIsNotSentAgain) {
  TestCluster cluster(kFile);
  ASSERT_TRUE(cluster.Start());
  ActorSystem system;
  const ClusterClient client = ClientOf(system, cluster);
  const AnyRef echo = client.At("/user/echo");
  Daemon& first = InUse(client, cluster);
  EXPECT_EQ(Await(echo.Ask<demo::Pong>(Ping(""), kPatience)).node(),
            first.address());

  first.Signal(SIGSTOP);
  // The signal takes a moment, during which the node still answers.
  absl::Status lost;
  ASSERT_TRUE(Eventually([&] {
    return !(lost = echo.Ask(Ping(""), kPatience).Wait().status()).ok();
  }));
  EXPECT_EQ(OutcomeOf(lost), Outcome::kUnknown);
  EXPECT_THAT(std::string(lost.message()), HasSubstr("connection broke"));
  EXPECT_NE(Await(echo.Ask<demo::Pong>(Ping(""), kPatience)).node(),
            first.address());
  first.Kill();
}

TEST(ClusterClientTest, WaitsForAContactAndSaysWhyThereIsNone) {
  TestCluster cluster(kFile, 1);
  ActorSystem system;
  AnyRef echo;
  {
    const ClusterClient client = ClientOf(system, cluster);
    echo = client.At("/user/echo");
    const absl::Status status =
        AwaitError(echo.Ask(Ping(""), milliseconds(2000)));
    EXPECT_EQ(OutcomeOf(status), Outcome::kNotDelivered) << status;
    EXPECT_THAT(std::string(status.message()), HasSubstr(cluster[0].address()));

    Future<demo::Pong> early = echo.Ask<demo::Pong>(Ping("early"), kPatience);
    ASSERT_TRUE(cluster.Start());
    EXPECT_EQ(Await(std::move(early)).text(), "early");
    client.Entity("counter", "last").Tell(AddOne());
  }
  EXPECT_EQ(
      cluster[0].Ask<demo::Count>("/entity/counter/last", demo::Get())->value(),
      1);
  EXPECT_FALSE(echo.Tell(Ping("")));
  EXPECT_THAT(ClusterClient::Start(system, {{"no port"}}).status().ToString(),
              HasSubstr("contacts"));
}

TEST(ClusterClientTest, ALargePublicationIsNotDroppedBehindSmallOnes) {
  class Sink : public Actor {
   public:
    explicit Sink(std::latch* start) { start->wait(); }
  };
  std::latch start(1);
  TestCluster cluster(kFile, 1);
  ASSERT_TRUE(cluster.Start());
  ActorSystem system({.log = [](const LogRecord&) {}});
  const ClusterClient client = ClientOf(system, cluster);
  const AnyRef sink = system.Spawn<Sink>("sink", &start);
  EXPECT_TRUE(client.Subscribe("news", sink).Wait().ok());
  for (int i = 0; i < 100; ++i) client.Publish("news", Ping("small"));
  client.Publish("news", Ping(std::string(4 << 20, 'x')));
  EXPECT_TRUE(Eventually([&] { return sink.recipient()->Depth() > 100; }));
  start.count_down();
}

TEST(ClusterClientTest, ASubscriptionFollowsTheClient) {
  TestCluster cluster(kFile);
  ASSERT_TRUE(cluster.Start());
  ActorSystem system;
  std::atomic<int> gaps = 0;
  const ClusterClient client = ClientOf(system, cluster);
  testkit::Probe probe(system);
  for (int twice = 0; twice < 2; ++twice)
    Await(client.Subscribe("news", probe.ref(), {.on_gap = [&] { ++gaps; }}));
  client.Publish("news", Ping("one"));
  EXPECT_EQ(probe.Expect<demo::Ping>().text(), "one");

  InUse(client, cluster).Kill();
  ASSERT_TRUE(Eventually([&] { return gaps == 1; }));
  client.Publish("news", Ping("two"));
  EXPECT_EQ(probe.Expect<demo::Ping>().text(), "two");

  Await(client.Unsubscribe("news", probe.ref()));
  EXPECT_EQ(AwaitError(client.Topic("news").Ask(Ping("three"))).code(),
            absl::StatusCode::kNotFound);
}

}  // namespace
}  // namespace troupe::test
