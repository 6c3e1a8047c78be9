// Entities while nodes come and go.
#include <atomic>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "tests/sharding/fixture.h"

namespace troupe::test::sharding {
namespace {

using namespace std::chrono_literals;

constexpr int kEntities = 60;

// Runs `step` on a thread of its own, until it is destroyed.
std::jthread Repeat(std::function<void()> step) {
  return std::jthread([step = std::move(step)](const std::stop_token& token) {
    while (!token.stop_requested()) step();
  });
}

class HandOffTest : public ShardingTest {
 protected:
  // Replaces nodes 0 to 2 in turn, while `load` runs again and again on node 3.
  void RollUnder(const std::function<void(const TestNode&)>& load) {
    Form(4);
    const std::jthread thread = Repeat([&, &via = node(3)] { load(via); });
    for (int i = 0; i < 3; ++i) {
      const int before = observer_.bumps;
      ASSERT_TRUE(Eventually([&] { return observer_.bumps > before; }));
      Leave(i);
      Launch(i);
      AwaitBalance(4);
    }
  }

  // Adds up all the entities, of which none may have seen disorder or a twin.
  uint64_t Total() {
    uint64_t total = 0;
    for (int id = 0; id < kEntities; ++id) {
      const Tally tally = nodes_.begin()->second->Read(std::to_string(id));
      EXPECT_EQ(tally.out_of_order(), 0) << id;
      total += tally.count();
    }
    EXPECT_EQ(observer_.duplicates, 0);
    return total;
  }

  // Has node 1 leave while `block` holds one of its entities for long enough to
  // call the move off, and has `send` send that entity numbers all along.
  using Send = std::function<void(const Ref<Tallier>&, uint64_t& last_number)>;
  static void SendOne(const Ref<Tallier>& entity, uint64_t& last_number) {
    entity.Tell(Numbered(0, ++last_number));
  }
  void LeaveWhileBlocked(const Block& block, const Send& send = SendOne) {
    const std::string id = IdOn(1);
    const Ref<Tallier> entity = node(0).Get(id);
    Future<Done> blocked = entity.Ask(block, kPatience);
    ASSERT_TRUE(Eventually([&] { return observer_.blocked == 1; }));

    uint64_t sent = 0;
    {
      const std::jthread sender = Repeat([&] {
        send(entity, sent);
        std::this_thread::sleep_for(1ms);
      });
      EXPECT_FALSE(node(1).cluster->Leave(500ms).ok());
      EXPECT_EQ(observer_.Starts(id), 1);
      observer_.latch_open = true;
      Leave(1);
    }
    EXPECT_EQ(blocked.Wait().status(), absl::OkStatus());
    const Tally tally = node(0).Read(id);
    EXPECT_EQ(tally.node(), node(0).address);
    EXPECT_EQ(tally.count(), sent + 1);
    EXPECT_EQ(tally.out_of_order(), 0);
    EXPECT_EQ(observer_.duplicates, 0);
  }
};

TEST_F(HandOffTest, ARollingRestartLosesAndReordersNothing) {
  uint64_t number = 0;
  RollUnder([&](const TestNode& via) {
    for (int burst = 0; burst < 5; ++burst) {
      ++number;
      for (int id = 0; id < kEntities; ++id) {
        EXPECT_TRUE(via.Get(std::to_string(id)).Tell(Numbered(0, number)));
      }
    }
    via.Read(std::to_string(number / 5 % kEntities));
  });
  // The last tells may still be under way.
  EXPECT_TRUE(Eventually([&] {
    return std::cmp_equal(observer_.bumps.load(), number * kEntities);
  }));
  EXPECT_EQ(Total(), number * kEntities);
}

TEST_F(HandOffTest, EntitiesThatAwaitEachOtherMoveToo) {
  std::mt19937 random(1);
  uint64_t relayed = 0;
  RollUnder([&](const TestNode& via) {
    std::vector<Future<Done>> asks;
    for (int i = 0; i < 30; ++i) {
      // Ids rise along a chain, so that the entities alone cannot deadlock.
      constexpr int kThird = kEntities / 3;
      Relay relay;
      relay.add_via(std::to_string(kThird + random() % kThird));
      relay.add_via(std::to_string(2 * kThird + random() % kThird));
      asks.push_back(
          via.Get(std::to_string(random() % kThird)).Ask(relay, kPatience));
    }
    for (auto& ask : asks) EXPECT_EQ(ask.Wait().status(), absl::OkStatus());
    relayed += asks.size();
  });
  EXPECT_EQ(Total(), relayed);
}

TEST_F(HandOffTest, WhatALeavingNodeHasSentArrives) {
  Form(3);
  constexpr int kEach = 200;
  for (int number = 1; number <= kEach; ++number) {
    for (int id = 0; id < kEntities; ++id) {
      node(0).Get(std::to_string(id)).Tell(Numbered(0, number));
    }
  }
  Leave(0);
  EXPECT_TRUE(Eventually([&] { return observer_.bumps == kEach * kEntities; }));
  EXPECT_EQ(Total(), kEach * kEntities);
}

TEST_F(HandOffTest, ASlowHandlerFinishesBeforeItsSuccessorStarts) {
  Form(2);
  LeaveWhileBlocked(Block());
}

TEST_F(HandOffTest, SoDoesASuspendedHandlerOfAReentrantEntity) {
  Block block;
  block.set_reentrant(true);
  Form(2);
  LeaveWhileBlocked(block);
}

// A drain that stalls while entities ask brings on a hush, in which the gate
// passes what is sent from their handlers. What an entity sends through a topic
// comes on another thread, and waits.
TEST_F(HandOffTest, AnEntitysMessagesStayInOrderThroughAStalledDrain) {
  Form(2);
  const Ref<Tallier> sender = node(0).Get(IdOn(0));
  Block block;
  block.set_reentrant(true);
  LeaveWhileBlocked(block, [&](const Ref<Tallier>& entity, uint64_t& number) {
    const auto send_two = [&](const AnyRef& self) {
      Message first = Message::Of(Numbered(0, ++number));
      first.set_sender(self);
      std::thread([&] { AnyRef(entity).Deliver(std::move(first)); }).join();
      entity.Ask(Numbered(0, ++number), kPatience).Then([](auto) {});
    };
    EXPECT_TRUE(sender.Ask(Chore{send_two}, kPatience).Wait().ok());
  });
}

TEST_F(HandOffTest, StateLargerThanAMessageIsCarried) {
  remote_options_.max_message_bytes = 4096;
  entity_options_.shards = 1;
  Form(1);
  Fill fill;
  for (int i = 0; i < 100'000; ++i)
    *fill.mutable_padding() += std::to_string(i);
  node(0).Get("a").Tell(fill);
  // Once it has an answer, the coordinator knows that it can host.
  ASSERT_EQ(Launch(1).Read("b").node(), node(0).address);
  ASSERT_TRUE(node(1).cluster->AwaitReady(kPatience).ok());
  Leave(0);
  EXPECT_TRUE(node(1).Read("a").padding() == fill.padding());
}

TEST_F(HandOffTest, AnEmptyStateReplacesTheInitialOne) {
  entity_options_.shards = 1;
  Form(1);
  ASSERT_EQ(Launch(1).Read("padded").padding(), "initial");
  ASSERT_TRUE(node(1).cluster->AwaitReady(kPatience).ok());
  node(1).Get("padded").Tell(Fill());
  Leave(0);
  EXPECT_EQ(node(1).Read("padded").padding(), "");
}

TEST_F(HandOffTest, AStashFollowsItsEntity) {
  Form(2);
  const std::string id = IdOn(1);
  node(0).Get(id).Tell(StashBumps());
  Future<Done> stashed = node(0).Get(id).Ask(Bump(), kPatience);
  EXPECT_EQ(node(0).Read(id).count(), 0);
  EXPECT_EQ(node(1).cluster->Leave(kPatience), absl::OkStatus());
  EXPECT_EQ(stashed.Wait().status(), absl::OkStatus());
  EXPECT_EQ(node(0).Read(id).count(), 1);
}

TEST_F(HandOffTest, AllNodesCanLeaveAtOnce) {
  Form(3);
  Total();
  std::vector<std::jthread> leaves;
  for (auto& [index, leaver] : nodes_) {
    leaves.emplace_back([&cluster = *leaver->cluster] {
      EXPECT_EQ(cluster.Leave(kPatience), absl::OkStatus());
    });
  }
  leaves.clear();
  EXPECT_EQ(observer_.Live(), 0);
}

TEST_F(HandOffTest, ACrashedCoordinatorsEntitiesAnswerElsewhere) {
  Form(3);
  const std::string lost = IdOn(0);
  const std::string kept = IdOn(1);
  nodes_.erase(0);
  AwaitBalance(2);
  EXPECT_EQ(node(2).Read(lost).id(), lost);
  EXPECT_EQ(node(2).Read(kept).node(), node(1).address);
  EXPECT_EQ(observer_.Starts(kept), 1);
}

TEST_F(HandOffTest, ACutOffNodeRunsNothingAndDiscardsItsEntities) {
  Form(3);
  const std::string id = IdOn(2);
  for (int other = 0; other < 2; ++other) {
    network_.Cut(node(2).address, node(other).address);
    network_.Cut(node(other).address, node(2).address);
  }
  ASSERT_TRUE(Eventually([&] { return !node(2).cluster->ready(); }));
  Future<Done> stale = node(2).Get(id).Ask(Bump(), kPatience);
  AwaitBalance(2);
  EXPECT_NE(node(0).Read(id).node(), node(2).address);

  network_.HealAll();
  EXPECT_EQ(OutcomeOf(stale.Wait().status()), Outcome::kNotDelivered);
  AwaitBalance(3);
  EXPECT_EQ(node(2).Read(id).count(), 0);
  EXPECT_EQ(observer_.bumps, 0);
}

}  // namespace
}  // namespace troupe::test::sharding
