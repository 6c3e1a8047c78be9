// Fan-in, fan-out, hubs and queues.
#include <algorithm>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "tests/streams/support.h"

namespace troupe::streams::test {
namespace {

using ::testing::Pair;
using FanIn = StreamTest;
using FanOut = StreamTest;
using Hubs = StreamTest;
using Queues = StreamTest;

TEST_F(FanIn, MergeIsFairAndEndsWhenAllHave) {
  const auto endless = [](int n) {
    return Generate([n] { return std::optional(n); });
  };
  const Ints mixed =
      All(Merge<int>({endless(0), endless(1), Never<int>()}).Take(10'000));
  EXPECT_NEAR(std::count(mixed.begin(), mixed.end(), 1), 5000, 1000);
  EXPECT_THAT(All(Tick(1s, 2s, 1).Take(2).Merge(Tick(2s, 2s, 2).Take(3))),
              ElementsAre(1, 2, 1, 2, 2));
  EXPECT_EQ(ErrorOf(Never<int>().Merge(Failed<int>(Boom()))), Boom());
}

TEST_F(FanIn, ZipEndsWithEither) {
  EXPECT_THAT(All(Counted(&made).Zip(From({'a', 'b'}))),
              ElementsAre(Pair(0, 'a'), Pair(1, 'b')));
  EXPECT_THAT(All(Never<int>().Zip(Empty<char>())), IsEmpty());
}

TEST_F(FanIn, ConcatStartsEachInTurn) {
  EXPECT_THAT(All(Range(5, 7).Concat(Counted(&made)).Take(2)),
              ElementsAre(5, 6));
  EXPECT_EQ(made, 0);
}

TEST_F(FanIn, FlatMapMergeBoundsItsBreadth) {
  const auto late = [](int n) { return Tick(n * 1s, 1s, n).Take(1); };
  EXPECT_THAT(All(From({4, 1, 2, 3}).FlatMapMerge(2, late)),
              ElementsAre(1, 2, 4, 3));
  EXPECT_EQ(Elapsed() / 1s, 6);
}

TEST_F(FanOut, GroupByHasALimit) {
  const auto sums = [](size_t limit) {
    return Range(0, 10).GroupBy(
        limit, [](int n) { return n % 3; },
        [](int key, const Source<int>& group) {
          return group.Take(3).Fold(key * 100, std::plus<>());
        });
  };
  EXPECT_THAT(All(sums(3)), UnorderedElementsAre(9, 112, 215));
  EXPECT_THAT(ErrorOf(sums(2)),
              IsError(StatusCode::kResourceExhausted, "more than 2 groups"));
}

// Counts how often it is pulled.
class PullCounter : public Stage<int> {
 public:
  PullCounter(const Context& context, const Source<int>& source, int* pulls)
      : pulls_(pulls), in_(context, source) {}
  void Pull(Outlet<int>& out) override {
    ++*pulls_;
    in_.PassElements(out);
    in_.PassEnding(out);
  }

 private:
  int* const pulls_;
  Inlet<int> in_;
};

TEST_F(FanOut, IdleGroupsCostNothing) {
  constexpr int kGroups = 2000;
  int pulls = 0;
  const Source<int> grouped =
      Range(0, kGroups)
          .GroupBy(kGroups, std::negate<int>(),
                   [&](int, const Source<int>& group) {
                     return group.Add<PullCounter>(&pulls);
                   });
  Await(grouped.Run(system, Ignore(), {.max_batch = 1}).Result());
  EXPECT_LT(pulls, 10 * kGroups);
}

TEST_F(FanOut, TheSlowestBranchOfABroadcastSetsThePace) {
  const auto run = Counted(&made).Take(100).Run(
      system, BroadcastTo(Fold(0, std::plus<>()), First(), tap.sink()));
  Allow(1);
  EXPECT_LE(made, 17);
  Allow(99);
  const auto [sum, first, done] = Await(run.Result());
  EXPECT_EQ(sum, 4950);
  EXPECT_EQ(first, 0);
  EXPECT_EQ(tap.taken().size(), 100);
}

TEST_F(FanOut, ABroadcastCancelsOnceAllBranchesHave) {
  absl::Status upstream;
  const Source<int> source =
      Counted(&made)
          .OnEnd([&](const absl::Status& status) { upstream = status; })
          .Broadcast(3, [](const std::vector<Source<int>>& branches) {
            return Merge<int>(
                {branches[0].Take(1), branches[1].Take(50), Never<int>()});
          });
  Stall(source);
  Allow(40);
  EXPECT_TRUE(upstream.ok());
  EXPECT_EQ(Allow(40).size(), 51);
  EXPECT_EQ(upstream.code(), StatusCode::kCancelled);
}

TEST_F(FanOut, BalanceServesThoseThatAreReady) {
  const Tap<int> other;
  const auto run =
      Range(0, 7).Run(system, BalanceTo<int, Done>({tap.sink(), other.sink()}));
  EXPECT_THAT(Allow(2), ElementsAre(0, 1));
  other.Allow(5);
  Await(run.Result());
  EXPECT_THAT(other.taken(), ElementsAre(2, 3, 4, 5, 6));
}

TEST_F(FanOut, BalanceSharesAmongEquals) {
  const std::vector<Sink<int, Ints>> sinks(3, Collect());
  size_t total = 0;
  for (const Ints& share : Await(Range(0, 9000)
                                     .Buffer(1, Overflow::kDropNew)
                                     .Run(system, BalanceTo(sinks))
                                     .Result())) {
    EXPECT_NEAR(share.size(), 3000, 300);
    total += share.size();
  }
  EXPECT_EQ(total, 9000);
}

TEST_F(FanOut, Partition) {
  const std::vector<Sink<int, Ints>> sinks = {
      Collect(), Flow<int>().Take(1).To(Collect())};
  const auto by_parity = PartitionTo(sinks, [](int n) { return n % 2; });
  EXPECT_THAT(Await(Range(0, 6).Run(system, by_parity).Result()),
              ElementsAre(Ints{0, 2, 4}, Ints{1}));
  EXPECT_THAT(Single(-1).Run(system, by_parity).Wait().status(),
              IsError(StatusCode::kOutOfRange, "no partition -1 among 2"));
}

TEST_F(FanOut, ASlowSinkGetsWhatCameBeforeTheInputFailed) {
  const auto run = Range(0, 3)
                       .Concat(Failed<int>(Boom()))
                       .Run(system, BroadcastTo(Ignore(), tap.sink()));
  system.RunUntilIdle();
  EXPECT_THAT(Allow(3), ElementsAre(0, 1, 2));
  EXPECT_EQ(AwaitError(run.Result()), Boom());
}

TEST_F(FanOut, SoDoesASlowPartition) {
  const auto run =
      Range(0, 4)
          .Concat(Failed<int>(Boom()))
          .Run(system, PartitionTo<int, Done>({Ignore(), tap.sink()},
                                              [](int n) { return n % 2; }));
  system.RunUntilIdle();
  EXPECT_THAT(Allow(2), ElementsAre(1, 3));
  EXPECT_EQ(AwaitError(run.Result()), Boom());
}

TEST_F(FanOut, TheInputsFailureOutlastsASinkThatSucceeds) {
  const Sink<int> late =
      Flow<int>()
          .Take(1)
          .FlatMapConcat([](int n) { return Tick(1s, 1s, n).Take(1); })
          .To(Ignore());
  const auto run = Range(0, 2)
                       .Concat(Failed<int>(Boom()))
                       .Run(system, BroadcastTo(Ignore(), late));
  EXPECT_EQ(AwaitError(run.Result()), Boom());
  EXPECT_EQ(Elapsed() / 1s, 1);
}

TEST_F(FanOut, BalanceHoldsTheInputsFailureForABusySink) {
  const Sink<int> busy =
      Flow<int>()
          .FlatMapConcat([](int n) { return Tick(1s, 1s, n).Take(1); })
          .To(tap.sink());
  tap.Allow(9);
  const auto run = Range(0, 2)
                       .Concat(Failed<int>(Boom()))
                       .Run(system, BalanceTo<int, Done>({busy, Ignore()}));
  EXPECT_EQ(AwaitError(run.Result()), Boom());
  EXPECT_THAT(tap.taken(), ::testing::Not(IsEmpty()));
}

TEST_F(FanOut, ASinksOwnFailureDoesNotWait) {
  const auto run =
      Range(0, 3)
          .Concat(Failed<int>(absl::AbortedError("input")))
          .Run(system, BroadcastTo(ThrowAt(2).To(Ignore()), tap.sink()));
  EXPECT_EQ(AwaitError(run.Result()), Boom());
}

TEST_F(Hubs, ProducersComeAndGo) {
  const MergeHub<int> hub;
  const auto all = hub.source().Run(system, Collect());
  Await(Range(0, 2).Run(system, hub.sink()).Result());
  EXPECT_EQ(Range(2, 9).Via(ThrowAt(3)).Run(system, hub.sink()).Wait().status(),
            Boom());
  Tick(1s, 1s, 7).Take(2).Run(system, hub.sink());
  system.RunUntilIdle();
  hub.Close();
  EXPECT_THAT(Single(9).Run(system, hub.sink()).Wait().status(),
              IsError(StatusCode::kFailedPrecondition, "no more"));
  EXPECT_THAT(Await(all.Result()), ElementsAre(0, 1, 2, 7, 7));
}

TEST_F(Hubs, ProducersWaitForTheConsumerAndEndWithIt) {
  const MergeHub<int> hub(3);
  const Running<Done> producer = Counted(&made).Run(system, hub.sink());
  system.RunUntilIdle();
  EXPECT_EQ(made, 3);
  EXPECT_EQ(All(hub.source().Take(10)).size(), 10);
  Await(producer.Result());
}

TEST_F(Hubs, ABroadcastHubWaitsWhileItHasNoConsumer) {
  const BroadcastHub<int> hub(2);
  const Running<Done> producer = Counted(&made).Run(system, hub.sink());
  const auto first = hub.source().Take(3).Run(system, Collect());
  system.RunUntilIdle();
  EXPECT_EQ(made, 0);
  EXPECT_THAT(All(hub.source().Take(2)), ElementsAre(0, 1));
  EXPECT_THAT(Await(first.Result()), ElementsAre(0, 1, 2));
  system.RunUntilIdle();
  const int next = made;
  EXPECT_THAT(All(hub.source().Take(1)), ElementsAre(next));
  EXPECT_THAT(Single(1).Run(system, hub.sink()).Wait().status(),
              IsError(StatusCode::kFailedPrecondition, "only once"));
  producer.Cancel();
  EXPECT_EQ(ErrorOf(hub.source()).code(), StatusCode::kCancelled);
}

TEST_F(Hubs, ABalanceHubGivesEachElementOnce) {
  const BalanceHub<int> hub;
  Range(0, 9).Via(ThrowAt(5)).Run(system, hub.sink());
  EXPECT_THAT(All(hub.source().Take(2)), ElementsAre(0, 1));
  EXPECT_THAT(All(hub.source().Take(3)), ElementsAre(2, 3, 4));
  EXPECT_EQ(ErrorOf(hub.source()), Boom());
  EXPECT_EQ(ErrorOf(hub.source()), Boom());
}

TEST_F(Queues, FollowTheirStrategy) {
  const std::pair<Overflow, Ints> cases[] = {{Overflow::kDropHead, {3, 4, 5}},
                                             {Overflow::kDropTail, {1, 2, 5}},
                                             {Overflow::kDropBuffer, {4, 5}},
                                             {Overflow::kDropNew, {1, 2, 3}}};
  for (const auto& [overflow, kept] : cases) {
    const Queue<int> queue(3, overflow);
    for (int n = 1; n <= 5; ++n)
      EXPECT_EQ(Await(queue.Offer(n)),
                n <= 3 || overflow != Overflow::kDropNew);
    queue.Complete();
    EXPECT_EQ(All(queue.source()), kept);
    EXPECT_EQ(queue.dropped(), 5 - kept.size());
  }
  const Queue<int> strict(1, Overflow::kFail);
  const Running<Done> run = Stall(strict.source());
  EXPECT_TRUE(strict.TryOffer(1).value());
  EXPECT_EQ(strict.TryOffer(2).status().code(), StatusCode::kResourceExhausted);
  EXPECT_EQ(run.Wait().status().code(), StatusCode::kResourceExhausted);
}

TEST_F(Queues, AnOfferWaitsForRoom) {
  const Queue<int> queue(1);
  const Running<Done> run = Stall(queue.source());
  EXPECT_TRUE(Await(queue.Offer(1)));
  EXPECT_FALSE(queue.TryOffer(9).value());
  Future<bool> second = queue.Offer(2);
  Future<bool> third = queue.Offer(3);
  EXPECT_FALSE(second.Ready());
  EXPECT_THAT(Allow(1), ElementsAre(1));
  EXPECT_TRUE(Await(std::move(second)));
  EXPECT_FALSE(third.Ready());
  run.Cancel();
  EXPECT_THAT(AwaitError(std::move(third)),
              IsError(StatusCode::kCancelled, "has ended"));
  Await(queue.WhenDone());
}

TEST_F(Queues, OneThatIsDroppedDoesNotLookComplete) {
  const Source<int> source = Queue<int>(1).source();
  EXPECT_THAT(ErrorOf(source), IsError(StatusCode::kCancelled, "destroyed"));
}

TEST_F(Queues, OneEndsWithItsLastUnstartedSource) {
  const Queue<int> queue(1);
  std::optional<Source<int>> kept = queue.source();
  queue.source();
  EXPECT_TRUE(Await(queue.Offer(1)));
  Future<bool> waiting = queue.Offer(2);
  kept.reset();
  EXPECT_THAT(AwaitError(std::move(waiting)),
              IsError(StatusCode::kCancelled, "has ended"));
  Await(queue.WhenDone());
  EXPECT_THAT(ErrorOf(queue.source()),
              IsError(StatusCode::kFailedPrecondition, "dropped"));
}

TEST(HubsOnThreads, CarryEveryOfferToEveryConsumer) {
  constexpr int kProducers = 3;
  constexpr int kEach = 2000;
  testkit::TestSystem system({}, testkit::Clock::kReal);
  const MergeHub<int> in;
  const BroadcastHub<int> out(/*min_consumers=*/2);
  in.source().Run(system, out.sink());
  const Running<Ints> consumers[] = {out.source().Run(system, Collect()),
                                     out.source().Run(system, Collect())};
  {
    std::vector<std::jthread> threads;
    for (int producer = 0; producer < kProducers; ++producer) {
      threads.emplace_back([&, producer] {
        const Queue<int> queue(2);
        const Running<Done> run = queue.source().Run(system, in.sink());
        for (int n = 0; n < kEach; ++n)
          EXPECT_TRUE(queue.Offer(n * kProducers + producer).Wait().ok());
        queue.Complete();
        EXPECT_TRUE(run.Wait().ok());
      });
    }
  }
  in.Close();
  const Ints all = Await(consumers[0].Result());
  EXPECT_EQ(Await(consumers[1].Result()), all);
  ASSERT_EQ(all.size(), kProducers * kEach);
  Ints next(kProducers);
  for (const int n : all) ASSERT_EQ(n / kProducers, next[n % kProducers]++);
}

}  // namespace
}  // namespace troupe::streams::test
