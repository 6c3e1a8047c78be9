// Reliable delivery.
#include "troupe/sharding/delivery.h"

#include <atomic>
#include <stdexcept>
#include <string>
#include <thread>

#include "gmock/gmock.h"
#include "tests/sharding/journal_fixture.h"

namespace troupe::test::sharding {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

constexpr int kEntities = 12;

Producer StartProducer(TestNode& node, ProducerOptions options = {}) {
  return Producer(
      *node.system->TrySpawn(*ProducerProps(std::move(options)), kAnonymous));
}

// Sends each entity the numbers from `first` to `last`.
void SendToAll(const Producer& producer, const TestNode& via, int first,
               int last) {
  std::vector<Future<Done>> sent;
  for (int number = first; number <= last; ++number) {
    for (int id = 0; id < kEntities; ++id) {
      sent.push_back(
          producer.Send(via.Get(std::to_string(id)), Numbered(0, number)));
    }
  }
  for (auto& one : sent) ASSERT_EQ(one.Wait().status(), absl::OkStatus());
}

void ExpectEachOnce(const TestNode& via, int count) {
  for (int id = 0; id < kEntities; ++id) {
    const Tally tally = via.Read(std::to_string(id));
    EXPECT_EQ(tally.count(), count) << id;
    EXPECT_EQ(tally.out_of_order(), 0) << id;
  }
}

using DeliveryTest = ShardingTest;

TEST_F(DeliveryTest, MovesAndBrokenConnectionsLoseAndRepeatNothing) {
  singletons_ = [](const std::string&) {
    return std::vector<SingletonType>{
        {"producer", *ProducerProps({.window = 7, .resend_after = 20ms})}};
  };
  Form(3);
  const Producer producer(node(2).sharding->Singleton("producer"));
  int sent = 0;
  for (int i = 0; i < 2; ++i) {
    SendToAll(producer, node(2), sent + 1, sent + 200);
    Leave(i);
    SendToAll(producer, node(2), sent + 201, sent + 400);
    Launch(i);
    sent += 400;
  }
  AwaitBalance(3);
  for (int i = 0; i < 10; ++i, sent += 50) {
    SendToAll(producer, node(2), sent + 1, sent + 50);
    network_.Disconnect(node(2).address, node(i % 2).address);
  }
  ASSERT_EQ(producer.AwaitConfirmed(kPatience).Wait().status(),
            absl::OkStatus());
  for (int i = 0; i < 2; ++i) Leave(i);
  ExpectEachOnce(node(2), sent);
}

TEST_F(DeliveryTest, ASlowConsumerSetsThePaceAndGetsNoRepeats) {
  Form(1);
  const Producer producer = StartProducer(
      node(0), {.window = 2, .max_messages = 3, .resend_after = 2ms});
  const Ref<Tallier> entity = node(0).Get("a");
  Block block;
  block.set_reentrant(true);
  ASSERT_TRUE(producer.Send(entity, block).Wait().ok());
  ASSERT_TRUE(producer.AwaitRoom(entity).Wait().ok());
  ASSERT_TRUE(producer.Send(entity, Numbered(0, 1)).Wait().ok());
  Future<Done> room = producer.AwaitRoom(entity, kPatience);
  ASSERT_TRUE(producer.Send(entity, Numbered(0, 2)).Wait().ok());
  EXPECT_TRUE(
      absl::IsResourceExhausted(producer.Send(entity, Bump()).Wait().status()));
  EXPECT_FALSE(producer.AwaitConfirmed(100ms).Wait().ok());
  EXPECT_FALSE(room.Ready());
  EXPECT_EQ(observer_.bumps, 0);

  observer_.latch_open = true;
  EXPECT_TRUE(room.Wait().ok());
  ASSERT_TRUE(producer.AwaitConfirmed(kPatience).Wait().ok());
  EXPECT_EQ(observer_.blocked, 1);
  EXPECT_EQ(node(0).Read("a").count(), 3);
}

// Throws the first time that it sees each third number.
class Fickle : public Actor {
 public:
  using Accepts = Messages<Bump>;
  explicit Fickle(std::vector<uint64_t>* seen) : seen_(*seen) {}

  void On(const Bump& bump) {
    const bool again = !seen_.empty() && seen_.back() == bump.number();
    seen_.push_back(bump.number());
    if (bump.number() % 3 == 0 && !again) throw std::runtime_error("fickle");
  }

 private:
  std::vector<uint64_t>& seen_;
};

TEST_F(DeliveryTest, AnActorGetsAgainWhatItFailedOnHereOrOnAnotherNode) {
  Form(2);
  const Producer producer = StartProducer(node(0));
  for (int i = 0; i < 2; ++i) {
    std::vector<uint64_t> seen;
    const AnyRef actor = node(i).system->Spawn<Fickle>("fickle", &seen);
    for (int number = 1; number <= 7; ++number) {
      ASSERT_TRUE(producer.Send(actor, Numbered(0, number)).Wait().ok());
    }
    ASSERT_TRUE(producer.AwaitConfirmed(kPatience).Wait().ok());
    EXPECT_THAT(seen, testing::ElementsAre(1, 2, 3, 3, 4, 5, 6, 6, 7));
  }
}

TEST_F(DeliveryTest, WhatCouldNeverArriveIsRefusedAtOnce) {
  Form(1);
  const Producer producer = StartProducer(node(0));
  const auto refusal = [&](const AnyRef& to, const auto& message) {
    const absl::Status status = producer.Send(to, message).Wait().status();
    EXPECT_EQ(OutcomeOf(status), Outcome::kNotDelivered);
    return status.ToString();
  };
  Fill large;
  large.set_padding(std::string(kMaxReliableMessageBytes, 'x'));
  Relay garbled;
  garbled.add_via("\xff");
  EXPECT_THAT(refusal(node(0).Get("a"), large), HasSubstr("limit"));
  EXPECT_THAT(refusal(node(0).Get("a"), garbled), HasSubstr("UTF-8"));
  EXPECT_THAT(refusal(node(0).Get(""), Bump()), HasSubstr("no entity"));
  EXPECT_THAT(refusal(AnyRef(), Bump()), HasSubstr("none of these"));
  EXPECT_FALSE(ProducerProps({.window = 0}).ok());
  EXPECT_THAT(StartProducer(node(0), {.queue = "q"})
                  .Send(node(0).Get("a"), Bump())
                  .Wait()
                  .status()
                  .ToString(),
              HasSubstr("journal"));
}

class DurableDeliveryTest : public JournalTest {
 protected:
  DurableDeliveryTest() {
    singletons_ = [](const std::string&) {
      return std::vector<SingletonType>{
          {"producer", *ProducerProps({.queue = "q", .resend_after = 200ms})}};
    };
  }

  Producer Via(int index) {
    return Producer(node(index).sharding->Singleton("producer"));
  }
  bool AwaitConfirmed() {
    return Eventually([&] { return Via(0).AwaitConfirmed().Wait().ok(); });
  }
};

TEST_F(DurableDeliveryTest, PersistentConsumersGetEachOnceThroughCrashes) {
  constexpr int kRounds = 4;
  constexpr int kEach = 100;
  for (int round = 0; round < kRounds; ++round) {
    RestartAll(2);
    SendToAll(Via(1), node(1), round * kEach + 1, (round + 1) * kEach);
  }
  RestartAll(1);
  ASSERT_TRUE(AwaitConfirmed());
  ExpectEachOnce(node(0), kRounds * kEach);
}

TEST_F(DurableDeliveryTest, ARepeatedSendCountsOnceAlsoAfterAnOutage) {
  Form(1);
  const auto send = [&](uint64_t number) {
    return Via(0)
        .Send(node(0).Get("a"), Numbered(0, number), {"origin", number})
        .Wait()
        .ok();
  };
  ASSERT_TRUE(Eventually([&] { return send(1); }));
  faults_.down = true;
  EXPECT_FALSE(send(2));
  faults_.down = false;
  ASSERT_TRUE(Eventually([&] { return send(2); }));
  RestartAll(1);
  for (const int number : {1, 2, 3, 3}) ASSERT_TRUE(send(number));
  // An error confirms its message too.
  ASSERT_TRUE(Via(0).Send(node(0).Get("a"), Fill()).Wait().ok());
  ASSERT_TRUE(AwaitConfirmed());
  EXPECT_EQ(node(0).Read("a").count(), 3);
  EXPECT_EQ(node(0).Read("a").out_of_order(), 0);
}

}  // namespace
}  // namespace troupe::test::sharding
