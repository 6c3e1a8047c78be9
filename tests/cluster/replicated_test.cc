#include "troupe/cluster/replicated.h"

#include <chrono>
#include <future>
#include <stdexcept>
#include <string>

#include "gmock/gmock.h"
#include "tests/cluster/services_fixture.h"
#include "troupe/testkit/probe.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using enum Consistency;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testkit::Await;
using testkit::AwaitError;
using testkit::Probe;

class ReplicatedTest : public ServicesTest {
 protected:
  Replicated<ORSet> Set(int index) { return {system(index), "set"}; }
  Replicated<GCounter> Counter(int index) { return {system(index), "counter"}; }

  Future<Done> Add(int index, const std::string& element,
                   Consistency level = kAll, Duration timeout = kPatience) {
    return Set(index).Update([&](ORSet& set) { set.Add(element); }, level,
                             timeout);
  }
  void Fill(int index, int count) {
    Await(Set(index).Update(
        [&](ORSet& set) {
          for (int i = 0; i < count; ++i) set.Add(absl::StrCat("element-", i));
        },
        kAll, kPatience));
  }
  size_t Size(int index, Consistency level = kLocal) {
    return Await(Set(index).Read([](const ORSet& set) { return set.size(); },
                                 level, kPatience));
  }
};

TEST_F(ReplicatedTest, LevelsSayHowManyMembersTakePart) {
  ASSERT_TRUE(Form(3));
  EXPECT_TRUE(absl::IsNotFound(AwaitError(Set(0).Get(kAll, kPatience))));
  Await(Add(0, "a"));
  EXPECT_THAT(Await(Set(2).Get()), ElementsAre("a"));

  Isolate(2);
  Await(Add(0, "b", kMajority));
  EXPECT_THAT(Await(Set(1).Get(kMajority, kPatience)), ElementsAre("a", "b"));
  const absl::Status short_of_all = AwaitError(Add(0, "c", kAll, 100ms));
  EXPECT_THAT(short_of_all.ToString(), HasSubstr("of 3 members answered"));
  EXPECT_EQ(OutcomeOf(short_of_all), Outcome::kUnknown);
  Await(Add(2, "d", kLocal));
  EXPECT_THAT(Await(Set(2).Get()), ElementsAre("a", "d"));
  EXPECT_TRUE(
      absl::IsDeadlineExceeded(AwaitError(Set(2).Get(kMajority, 100ms))));

  network_.HealAll();
  EXPECT_THAT(Await(Set(2).Get(kAll, kPatience)),
              ElementsAre("a", "b", "c", "d"));
  EXPECT_TRUE(Eventually([&] { return Size(1) == 4; }));
}

TEST_F(ReplicatedTest, AnUpdateThatThrowsChangesNothing) {
  ASSERT_TRUE(Form(2));
  Await(Add(0, "old"));
  EXPECT_THAT(AwaitError(Set(0).Update([](ORSet& set) {
                set.Remove("old");
                set.Add("new");
                set.Add("new");
                throw std::runtime_error("out of stock");
              })).ToString(),
              HasSubstr("changed nothing: out of stock"));
  EXPECT_THAT(AwaitError(Add(0, std::string(2 << 20, 'x'))).ToString(),
              HasSubstr("the limit is 1048576"));
  EXPECT_THAT(AwaitError(Set(0).Read([](ORSet set) {
                set.Remove("old");
                return 0;
              })).ToString(),
              HasSubstr("a read cannot change data"));
  Await(Add(0, "other"));
  EXPECT_THAT(Await(Set(1).Get()), ElementsAre("old", "other"));

  EXPECT_TRUE(absl::IsAborted(AwaitError(
      Counter(0).Update([](GCounter& count) { count.Increment(-1); }))));
  EXPECT_TRUE(absl::IsNotFound(AwaitError(Counter(0).Get())));
  Await(Counter(0).Update([](GCounter& count) { count.Increment(INT64_MAX); }));
  EXPECT_TRUE(absl::IsAborted(AwaitError(
      Counter(0).Update([](GCounter& count) { count.Increment(); }))));
  EXPECT_EQ(Await(Counter(0).Get()), INT64_MAX);
}

TEST_F(ReplicatedTest, MisuseIsNamed) {
  ASSERT_TRUE(Form(1));
  Await(Add(0, "a"));
  EXPECT_THAT(AwaitError(Replicated<Flag>(system(0), "set").Get()).ToString(),
              HasSubstr("has the type ORSet, not Flag"));
  EXPECT_THAT(AwaitError(Replicated<Flag>(system(0), "a\nb").Get()).ToString(),
              HasSubstr("control characters"));
  Await(Set(0).Update([&](ORSet&) {
    EXPECT_TRUE(absl::IsFailedPrecondition(AwaitError(Counter(0).Get())));
  }));

  const Replicated<ORSet> outliving = Set(0);
  nodes_[0].reset();
  EXPECT_TRUE(absl::IsUnavailable(AwaitError(outliving.Get(kMajority))));
  const ActorSystem alone;
  EXPECT_THAT(AwaitError(Replicated<Flag>(alone, "a").Get()).ToString(),
              HasSubstr("do not run on this system"));
}

TEST_F(ReplicatedTest, SubscribersHearOfChangesAndOfTheDeletion) {
  ASSERT_TRUE(Form(2));
  Await(Add(0, "a"));
  Probe probe(system(1));
  ASSERT_EQ(Set(1).Subscribe(probe.ref()), absl::OkStatus());
  EXPECT_EQ(probe.Expect<DataChanged>().key, "set");
  Await(Add(0, "b"));
  EXPECT_THAT(probe.Expect<DataChanged>().members, ElementsAre("b"));

  Await(Set(0).Delete(kAll, kPatience));
  EXPECT_TRUE(probe.Expect<DataChanged>().deleted);
  for (const absl::Status& status :
       {AwaitError(Set(1).Get()), AwaitError(Add(1, "c")),
        AwaitError(Set(1).Delete())}) {
    EXPECT_THAT(status.ToString(), HasSubstr("has been deleted"));
  }
  EXPECT_EQ(ListReplicated(system(1))->at(0).entries, 1);

  ASSERT_EQ(Counter(1).Subscribe(probe.ref()), absl::OkStatus());
  Counter(1).Unsubscribe(probe.ref());
  Await(Counter(0).Update([](GCounter& n) { n.Increment(); }, kAll, kPatience));
  probe.ExpectNothing(20ms);
}

TEST_F(ReplicatedTest, NoticesForASlowSubscriberAreMerged) {
  ASSERT_TRUE(Form(1));
  Probe probe(system(0));
  const AnyRef slow = system(0).Spawn<Latecomer>("slow", probe.ref());
  Promise<Done> start;
  slow.Tell(Latecomer::Until{start.GetFuture()});
  constexpr int kBacklog = 300;
  for (int i = 0; i < kBacklog; ++i) slow.Tell(i);
  ASSERT_EQ(Set(0).Subscribe(slow), absl::OkStatus());
  // Each wait may cost a time slice of every busy thread, so there are few.
  const Instant first = BootTime();
  for (int i = 0; i < 20; ++i) Await(Add(0, absl::StrCat(i)));
  Await(Set(0).Delete());
  const int most_notices = 1 + (BootTime() - first) / 500ms;

  start.Set(Done{});
  for (int i = 0; i < kBacklog; ++i) probe.Expect<int>();
  int notices = 1;
  while (!probe.Expect<DataChanged>().deleted) ++notices;
  EXPECT_LE(notices, most_notices);
}

TEST_F(ReplicatedTest, TrafficFollowsTheChangeAndNotTheSize) {
  ASSERT_TRUE(Form(2));
  Fill(0, 20'000);
  const auto sent = [&] { return Measure(0, "troupe_data_sent_bytes_total"); };
  const double before = sent();
  Await(Add(0, "one more", kLocal));
  ASSERT_TRUE(Eventually([&] { return Size(1) == 20'001; }));
  // Digests are repeated for as long as a busy machine delays their answer.
  EXPECT_LT(sent() - before, before / 20);
}

TEST_F(ReplicatedTest, DataOutlivesEveryNodeThatHeldIt) {
  ASSERT_TRUE(Form(1));
  Fill(0, 20'000);
  Start(1);
  ASSERT_TRUE(AwaitWhole(nodes_));
  Await(Add(0, "last", kLocal));
  ASSERT_EQ(cluster(0).Leave(kPatience), absl::OkStatus());
  nodes_[0].reset();
  EXPECT_EQ(Size(1, kMajority), 20'001);
}

TEST_F(ReplicatedTest, ADepartedNodesShareIsFolded) {
  options_.prune_after = 250ms;
  ASSERT_TRUE(Form(4));
  for (int i = 0; i < 4; ++i) {
    Await(Counter(i).Update([&](GCounter& n) { n.Increment(1 << i); }, kAll,
                            kPatience));
  }
  for (const int i : {2, 3}) {
    ASSERT_EQ(cluster(i).Leave(kPatience), absl::OkStatus());
    nodes_[i].reset();
  }
  // The key's own mark, a fold and two shares.
  EXPECT_TRUE(Eventually(
      [&] { return ListReplicated(system(1))->at(0).entries == 4; }));
  EXPECT_EQ(Await(Counter(1).Get()), 15);
}

TEST_F(ReplicatedTest, ThreadsOnEveryNodeLoseNoIncrement) {
  ASSERT_TRUE(Form(3));
  std::vector<std::future<void>> threads;
  for (int i = 0; i < 6; ++i) {
    threads.push_back(
        std::async(std::launch::async, [counter = Counter(i % 3)] {
          for (int n = 1; n <= 500; ++n) {
            EXPECT_TRUE(counter
                            .Update([](GCounter& count) { count.Increment(); },
                                    n % 50 == 0 ? kMajority : kLocal, kPatience)
                            .Wait()
                            .ok());
          }
        }));
  }
  threads.clear();
  EXPECT_EQ(Await(Counter(0).Get(kMajority, kPatience)), 3000);
}

}  // namespace
}  // namespace troupe
