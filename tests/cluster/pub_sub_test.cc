#include "troupe/cluster/pub_sub.h"

#include <chrono>
#include <deque>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "google/protobuf/wrappers.pb.h"
#include "tests/cluster/services_fixture.h"
#include "troupe/core/context.h"
#include "troupe/testkit/probe.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using Note = google::protobuf::StringValue;
using ::testing::HasSubstr;
using testkit::Await;
using testkit::AwaitError;
using testkit::Probe;

template <class Text>
Note NoteOf(const Text& text) {
  Note note;
  note.set_value(absl::StrCat(text));
  return note;
}

class PubSubTest : public ServicesTest {
 protected:
  PubSub At(int index) { return PubSub(system(index)); }

  Probe& Subscribe(int index, const std::string& group = "") {
    Probe& probe = probes_.emplace_back(system(index));
    Await(At(index).Subscribe("news", probe.ref(),
                              {.group = group, .timeout = kPatience}));
    return probe;
  }

  // How many each got, once they have `count` different notes between them.
  std::vector<int> Shares(const std::vector<Probe*>& members, size_t count) {
    std::vector<int> shares(members.size());
    std::set<std::string> notes;
    EXPECT_TRUE(Eventually([&] {
      for (size_t i = 0; i < members.size(); ++i) {
        for (const Note& note : members[i]->Drain<Note>()) {
          EXPECT_TRUE(notes.insert(note.value()).second) << note.value();
          ++shares[i];
        }
      }
      return notes.size() == count;
    }));
    return shares;
  }

  std::deque<Probe> probes_;
};

TEST_F(PubSubTest, EverySubscriberGetsEveryMessageInOrder) {
  ASSERT_TRUE(Form(3));
  for (int i = 0; i < 6; ++i) Subscribe(i % 3);
  Probe publisher(system(1));
  const AnyRef topic = *system(1).Resolve("/topic/news");
  for (int i = 0; i < 200; ++i) publisher.Send(topic, NoteOf(i));
  for (Probe& probe : probes_) {
    for (int i = 0; i < 200; ++i) {
      ASSERT_EQ(probe.Expect<Note>().value(), absl::StrCat(i));
    }
  }
  probes_[0].Reply(NoteOf("thanks"));
  EXPECT_EQ(publisher.Expect<Note>().value(), "thanks");
}

TEST_F(PubSubTest, ALargeAudienceKeepsTheOrderAcrossTopicsAndTheTrace) {
  ASSERT_TRUE(Form(2));
  for (int i = 0; i < 40; ++i) Subscribe(i % 2);
  for (int i = 0; i < 2; ++i) {
    Await(At(i).Subscribe("rare", probes_[i].ref(), {.timeout = kPatience}));
  }
  for (int i = 0; i < 300; ++i) {
    At(0).Publish(i % 100 == 99 ? "rare" : "news", NoteOf(i));
  }
  for (size_t probe = 0; probe < probes_.size(); ++probe) {
    for (int i = 0; i < 300; ++i) {
      if (i % 100 == 99 && probe >= 2) continue;
      ASSERT_EQ(probes_[probe].Expect<Note>().value(), absl::StrCat(i));
    }
  }

  const TraceContext trace = TraceContext::Root();
  const TraceScope scope(trace);
  At(0).Publish("news", NoteOf("traced"));
  for (Probe& probe : probes_) {
    const Message copy = probe.ExpectAny();
    ASSERT_NE(copy.context(), nullptr);
    EXPECT_EQ(copy.context()->trace->trace_id, trace.trace_id);
  }
}

TEST_F(PubSubTest, AnAwaitedSubscriptionIsKnownEverywhere) {
  ASSERT_TRUE(Form(3));
  network_.SetDelay(5ms);
  Probe probe(system(2));
  for (int i = 0; i < 10; ++i) {
    const std::string name = absl::StrCat("a/b c#", i);
    Await(At(2).Subscribe(name, probe.ref(), {.timeout = kPatience}));
    Await(At(i % 2).Topic(name).Ask<Done>(NoteOf(i), kPatience));
    EXPECT_EQ(probe.Expect<Note>().value(), absl::StrCat(i));
    Await(At(2).Unsubscribe(name, probe.ref(), {.timeout = kPatience}));
    const AnyRef topic = *system(0).Resolve(At(0).Topic(name).Path());
    const absl::Status status = AwaitError(topic.Ask(NoteOf(i), kPatience));
    EXPECT_THAT(status.ToString(), HasSubstr("no subscriber"));
    EXPECT_EQ(OutcomeOf(status), Outcome::kNotDelivered);
  }
  EXPECT_EQ(system(0).DeadLetters(DeadLetterReason::kNoRecipient), 10);
}

TEST_F(PubSubTest, OneCopyCrossesTheNetworkForEachNodeThatWantsIt) {
  ASSERT_TRUE(Form(3));
  for (int i = 0; i < 20; ++i) Subscribe(1);
  const auto sent = [&] {
    return Measure(0, "troupe_remote_sent_bytes_total");
  };
  const double before = sent();
  At(0).Publish("news", NoteOf(std::string(1 << 20, 'x')));
  for (Probe& probe : probes_)
    EXPECT_EQ(probe.Expect<Note>().value().size(), 1 << 20);
  EXPECT_TRUE(Eventually([&] { return sent() - before > (1 << 20); }));
  EXPECT_LT(sent() - before, 2 << 20);
}

TEST_F(PubSubTest, AJoinerPublishesAndSubscribesBeforeItKnowsAnybody) {
  ASSERT_TRUE(Form(2));
  Probe& old = Subscribe(1);
  Create(2);
  Probe early(system(2));
  Future<Done> known =
      At(2).Subscribe("early", early.ref(), {.timeout = kPatience});
  for (int i = 0; i < 3; ++i) At(2).Publish("news", NoteOf(i));
  cluster(2).Start();
  Await(std::move(known));
  At(0).Publish("early", NoteOf("welcome"));
  EXPECT_EQ(early.Expect<Note>().value(), "welcome");
  for (int i = 0; i < 3; ++i)
    EXPECT_EQ(old.Expect<Note>().value(), absl::StrCat(i));
}

TEST_F(PubSubTest, EachGroupGetsOneCopyAndOthersNone) {
  ASSERT_TRUE(Form(3));
  Probe& plain = Subscribe(1);
  Probe& audit = Subscribe(1, "audit");
  const std::vector<Probe*> workers = {
      &Subscribe(0, "work"), &Subscribe(1, "work"), &Subscribe(1, "work"),
      &Subscribe(2, "work")};
  const AnyRef groups = *system(0).Resolve("/topic/news/groups");
  for (int i = 0; i < 1000; ++i) groups.Tell(NoteOf(i));
  At(0).Publish("news", NoteOf("plain"));
  EXPECT_EQ(plain.Expect<Note>().value(), "plain");
  EXPECT_EQ(Shares({&audit}, 1000)[0], 1000);
  // Seven standard deviations from an even share.
  EXPECT_THAT(Shares(workers, 1000), testing::Each(testing::Gt(154)));
}

TEST_F(PubSubTest, AGroupAvoidsADeadNodeAndAReplacementGetsItsShare) {
  ASSERT_TRUE(Form(3));
  Probe& survivor = Subscribe(1, "work");
  Subscribe(2, "work");
  const MemberId dead = cluster(2).state().self;
  nodes_[2].reset();
  ASSERT_TRUE(
      Eventually([&] { return !cluster(0).state().IsReachable(dead); }));
  for (int i = 0; i < 100; ++i) At(0).Groups("news").Tell(NoteOf(i));
  EXPECT_EQ(Shares({&survivor}, 100)[0], 100);

  // The dead member is still in the view, so not everybody can confirm this.
  Probe replacement(system(0));
  EXPECT_TRUE(absl::IsDeadlineExceeded(AwaitError(At(0).Subscribe(
      "news", replacement.ref(), {.group = "work", .timeout = 50ms}))));
  for (int i = 0; i < 100; ++i) At(0).Groups("news").Tell(NoteOf(i));
  EXPECT_THAT(Shares({&survivor, &replacement}, 100),
              testing::Each(testing::Gt(0)));
}

TEST_F(PubSubTest, SubscriptionsComeBackAfterADrop) {
  drop_after_ = 2s;
  ASSERT_TRUE(Form(3));
  Probe& probe = Subscribe(2);
  Isolate(2);
  ASSERT_TRUE(Eventually([&] { return nodes_[0]->Sees(2); }));
  network_.HealAll();
  ASSERT_TRUE(AwaitWhole(nodes_));
  EXPECT_TRUE(Eventually([&] {
    At(0).Publish("news", NoteOf("again"));
    return !probe.Drain<Note>().empty();
  }));
}

TEST_F(PubSubTest, AStoppedSubscriberIsForgotten) {
  ASSERT_TRUE(Form(2));
  const AnyRef actor = system(1).Spawn<Latecomer>("a", Subscribe(0, "g").ref());
  Await(At(1).Subscribe("news", actor, {.timeout = kPatience}));
  actor.Stop();
  EXPECT_TRUE(Eventually([&] { return !At(0).Publish("news", NoteOf(1)); }));
  EXPECT_EQ(Measure(1, "troupe_pubsub_subscribers"), 0);
}

TEST_F(PubSubTest, RegistrantsOfAPathAreReachedOneOrAll) {
  ASSERT_TRUE(Form(3));
  for (int i = 0; i < 2; ++i) {
    const AnyRef actor = system(i).Spawn<Latecomer>(
        "cache", probes_.emplace_back(system(i)).ref());
    Await(At(i).Register(actor, {.timeout = kPatience}));
  }
  At(0).All("/user/cache", Skip::kThisNode).Tell(NoteOf("others"));
  EXPECT_EQ(probes_[1].Expect<Note>().value(), "others");
  At(2).All("/user/cache").Tell(NoteOf("all"));
  for (Probe& probe : probes_) EXPECT_EQ(probe.Expect<Note>().value(), "all");

  const std::vector<Probe*> both = {&probes_[0], &probes_[1]};
  for (int i = 0; i < 100; ++i) At(0).One("/user/cache").Tell(NoteOf(i));
  EXPECT_THAT(Shares(both, 100), testing::Each(testing::Gt(0)));
  for (int i = 0; i < 100; ++i) {
    At(1).One("/user/cache", Prefer::kThisNode).Tell(NoteOf(i));
  }
  EXPECT_THAT(Shares(both, 100), testing::ElementsAre(0, 100));

  Await(At(0).Unregister(*system(0).Resolve("/user/cache"),
                         {.timeout = kPatience}));
  Future<Note> answer =
      At(2).One("/user/cache").Ask<Note>(NoteOf("?"), kPatience);
  probes_[1].Expect<Note>();
  probes_[1].Reply(NoteOf("!"));
  EXPECT_EQ(Await(std::move(answer)).value(), "!");
}

TEST_F(PubSubTest, AStuckSubscriberHoldsOnlyItsLimitAndOthersLoseNothing) {
  ASSERT_TRUE(Form(2));
  Probe& quick = Subscribe(1);
  Probe late(system(1));
  const AnyRef stuck = system(1).Spawn<Latecomer>("stuck", late.ref());
  Promise<Done> wake;
  stuck.Tell(Latecomer::Until{wake.GetFuture()});
  Await(At(1).Subscribe("news", stuck,
                        {.max_backlog_bytes = 1 << 20, .timeout = kPatience}));
  const Note note = NoteOf(std::string(10 << 10, 'x'));
  for (int i = 0; i < 1000; ++i) At(0).Publish("news", note);
  quick.ExpectMany<Note>(1000);
  constexpr size_t kFitting = 102;
  EXPECT_TRUE(Eventually([&] {
    return system(1).DeadLetters(DeadLetterReason::kOverflow) ==
           1000 - kFitting;
  }));

  wake.Set(Done{});
  late.ExpectMany<Note>(kFitting);
  At(0).Publish("news", NoteOf("caught up"));
  EXPECT_EQ(late.Expect<Note>().value(), "caught up");
}

TEST_F(PubSubTest, AStuckSubscriberSlowsPublishersOnlyForAWhile) {
  ASSERT_TRUE(Form(1));
  const AnyRef stuck = system(0).Spawn<Latecomer>("stuck", AnyRef());
  Promise<Done> wake;
  stuck.Tell(Latecomer::Until{wake.GetFuture()});
  Await(At(0).Subscribe("news", stuck, {.timeout = kPatience}));
  const AnyRef topic = At(0).Topic("news");
  const auto publish = [&](size_t bytes) {
    return topic.Deliver(Message::Of(NoteOf(std::string(bytes, 'x'))));
  };
  EXPECT_EQ(publish(16 << 20).delay_us, 0);
  EXPECT_GT(publish(1).delay_us, 0);
  EXPECT_TRUE(Eventually([&] { return publish(1).delay_us == 0; }));
  EXPECT_TRUE(publish(1).accepted);
}

TEST_F(PubSubTest, WhatCannotBeSentIsADeadLetterWithACause) {
  ASSERT_TRUE(Form(2));
  Probe& local = Subscribe(0);
  Subscribe(1);
  Await(At(0).Topic("news").Ask<Done>(std::string("plain"), kPatience));
  EXPECT_EQ(local.Expect<std::string>(), "plain");
  EXPECT_EQ(system(0).DeadLetters(DeadLetterReason::kInvalid), 1);
  Subscribe(0);
  EXPECT_THAT(
      AwaitError(At(0).Topic("news").Ask(std::make_unique<int>(), kPatience))
          .ToString(),
      HasSubstr("cannot be copied"));

  EXPECT_THAT(AwaitError(At(0).Topic("").Ask(NoteOf(1))).ToString(),
              HasSubstr("1 to 1024 bytes"));
  EXPECT_TRUE(absl::IsInvalidArgument(
      AwaitError(At(0).Subscribe("news", local.ref(), {.group = "a\tb"}))));
  EXPECT_TRUE(
      absl::IsInvalidArgument(system(0).Resolve("/topic/a/b").status()));
  Await(At(0).Subscribe("loop", At(0).Topic("loop"), {.timeout = kPatience}));
  EXPECT_FALSE(At(0).Publish("loop", NoteOf(1)));
  const PubSub outliving = At(0);
  cluster(0).Stop();
  nodes_[0]->services.reset();
  EXPECT_FALSE(outliving.Publish("news", NoteOf(1)));
}

}  // namespace
}  // namespace troupe
