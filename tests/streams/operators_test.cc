// Operators with one input and one output, and how a run begins and ends.
#include <functional>
#include <memory>
#include <ranges>
#include <set>
#include <string>
#include <vector>

#include "tests/streams/support.h"

namespace troupe::streams::test {
namespace {

using Operators = StreamTest;
using Timing = StreamTest;
using Failures = StreamTest;
using Runs = StreamTest;

Decider Always(Directive directive) {
  return [directive](const std::exception&) { return directive; };
}

// Gives `value` after `delay`.
Future<int> After(ActorSystem& system, Duration delay,
                  absl::StatusOr<int> value) {
  Promise<int> promise;
  Future<int> future = promise.GetFuture();
  system.After(delay, [promise = std::move(promise), value]() mutable {
    promise.Set(value);
  });
  return future;
}

class Doubler : public Actor {
 public:
  using Accepts = Messages<int>;
  absl::StatusOr<int> On(int n) {
    if (n < 0) return Boom();
    return 2 * n;
  }
};

TEST_F(Operators, PartsAreReusable) {
  const Source<int> numbers = Range(0, 6);
  const Flow<int, std::string> label =
      Flow<int>()
          .Filter([](int n) { return n % 2 == 1; })
          .Map([seen = 0](int n) mutable {
            return std::to_string(++seen) + ":" + std::to_string(n) + " ";
          });
  const Sink<int, std::string> text =
      label.To(Fold(std::string(), std::plus<>()));
  for (int run = 0; run < 2; ++run)
    EXPECT_EQ(Await(numbers.Run(system, text).Result()), "1:1 2:3 3:5 ");
}

TEST_F(Operators, TotalsOfNothing) {
  EXPECT_THAT(All(Empty<int>().Scan(7, std::plus<>())), ElementsAre(7));
  EXPECT_THAT(All(Empty<int>().Fold(7, std::plus<>())), ElementsAre(7));
  EXPECT_THAT(All(Empty<int>().Grouped(2)), IsEmpty());
  EXPECT_THAT(All(Range(1, 5).Reduce(std::multiplies<>())), ElementsAre(24));
  EXPECT_THAT(ErrorOf(Empty<int>().Reduce(std::multiplies<>())),
              IsError(StatusCode::kNotFound, "no element"));
  EXPECT_THAT(Empty<int>().Run(system, First()).Wait().status(),
              IsError(StatusCode::kNotFound, "no element"));
}

TEST_F(Operators, NothingIsMadeWithoutDemand) {
  Stall(Counted(&made).Via(ThrowAt(-1)).Drop(2));
  EXPECT_EQ(made, 0);
  EXPECT_THAT(Allow(3), ElementsAre(2, 3, 4));
  EXPECT_EQ(made.exchange(0), 5);
  EXPECT_EQ(All(Counted(&made).Take(5000)).size(), 5000);
  EXPECT_EQ(made.exchange(0), 5000);
  EXPECT_EQ(Await(Counted(&made).Run(system, First()).Result()), 0);
  EXPECT_EQ(made, 1);
}

TEST_F(Operators, ABoundaryHoldsSixteenForASlowConsumer) {
  Stall(Counted(&made).Async());
  EXPECT_EQ(made, 16);
  for (int i = 0; i < 100; ++i) Allow(1);
  EXPECT_EQ(made, 116);
}

TEST_F(Operators, ABoundaryKeepsToAFixedBuffer) {
  Stall(Counted(&made).Async({.buffer = 3}));
  Allow(5000);
  EXPECT_EQ(made, 5003);
}

TEST_F(Operators, MapConcatExpandsOnlyOnDemand) {
  Stall(Counted(&made).MapConcat([](int n) { return Ints(1000, n); }));
  EXPECT_EQ(Allow(2500).back(), 2);
  EXPECT_LE(made, 4);
}

TEST_F(Operators, MapConcatTakesAnEndlessView) {
  const auto from = [](int n) { return std::views::iota(n); };
  EXPECT_THAT(All(Single(5).MapConcat(from).Take(3)), ElementsAre(5, 6, 7));
}

TEST_F(Operators, AFullBufferFollowsItsStrategy) {
  const std::pair<Overflow, Ints> cases[] = {
      {Overflow::kBackpressure, {1, 2, 3, 4, 5, 6, 7, 8}},
      {Overflow::kDropHead, {6, 7, 8}},
      {Overflow::kDropTail, {1, 2, 8}},
      {Overflow::kDropBuffer, {7, 8}},
      {Overflow::kDropNew, {1, 2, 3}}};
  for (const auto& [overflow, kept] : cases) {
    tap = {};
    const Running<Done> run = Stall(Range(1, 9).Buffer(3, overflow));
    EXPECT_EQ(Allow(100), kept);
    Await(run.Result());
    EXPECT_EQ(All(Range(0, 9000).Buffer(3, overflow)).size(), 9000);
  }
  tap = {};
  EXPECT_THAT(Stall(Range(1, 9).Buffer(3, Overflow::kFail)).Wait().status(),
              IsError(StatusCode::kResourceExhausted, "buffer of 3"));
}

TEST_F(Operators, ConflateCombinesOnlyWhileThereIsNoDemand) {
  const Queue<int> queue(10);
  const Running<Done> run = Stall(queue.source().Conflate(std::plus<>()));
  for (int n : {1, 2, 3}) Await(queue.Offer(n));
  system.RunUntilIdle();
  EXPECT_THAT(Allow(3), ElementsAre(6));
  for (int n : {4, 5, 6, 7}) Await(queue.Offer(n));
  queue.Complete();
  system.RunUntilIdle();
  EXPECT_THAT(Allow(1), ElementsAre(6, 4, 5, 13));
  Await(run.Result());
}

class Distinct : public Operator<int, int> {
 public:
  explicit Distinct(int last) : last_(last) {}

 private:
  void OnElement(int n) override {
    if (n < 0) throw std::invalid_argument("negative");
    if (seen_.insert(n).second) Emit(n);
  }
  void OnComplete() override { Emit(last_); }

  const int last_;
  std::set<int> seen_;
};

TEST_F(Operators, OfOnesOwn) {
  const Source<int> distinct = From({1, 2, 1, -1, 2, 3}).Via<Distinct>(99);
  EXPECT_THAT(ErrorOf(distinct), IsError(StatusCode::kInternal, "negative"));
  EXPECT_THAT(All(distinct.Supervise(Always(Directive::kResume))),
              ElementsAre(1, 2, 3, 99));
  EXPECT_THAT(All(distinct.Supervise(Always(Directive::kRestart))),
              ElementsAre(1, 2, 2, 3, 99));
}

TEST_F(Operators, MoveOnlyElements) {
  using Box = std::unique_ptr<int>;
  std::vector<Box> boxes;
  for (int n = 0; n < 5; ++n) boxes.push_back(std::make_unique<int>(n));
  const Source<Box> source = From(std::move(boxes));
  const std::vector<Box> all =
      All(source.Filter([](const Box& box) { return *box != 2; })
              .Buffer(2)
              .Async()
              .Grouped(3)
              .MapConcat([](std::vector<Box> group) { return group; })
              .MapAsync(2, [](Box box) -> Task<Box> { co_return box; })
              .Balance(1, Flow<Box>())
              .GroupBy(
                  1, [](const Box&) { return 0; },
                  [](int, Source<Box> group) { return group; })
              .FlatMapConcat([](Box box) { return Single(std::move(box)); }));
  EXPECT_THAT(all, ElementsAre(::testing::Pointee(0), ::testing::Pointee(1),
                               ::testing::Pointee(3), ::testing::Pointee(4)));
  EXPECT_THAT(ErrorOf(source),
              IsError(StatusCode::kFailedPrecondition, "only once"));
}

TEST_F(Operators, BadArgumentsFailTheRun) {
  const Source<int> one = Single(1);
  const auto start = [this](int n) { return After(system, 1s, n); };
  for (const absl::Status& error :
       {ErrorOf(one.Grouped(0)), ErrorOf(one.Buffer(0)),
        ErrorOf(one.Throttle({.elements = 0})), ErrorOf(one.MapAsync(0, start)),
        ErrorOf(one.FlatMapMerge(0, Single<int>)), ErrorOf(Tick(0s, 0s, 1)),
        ErrorOf(one.Balance(0, Flow<int>())),
        one.Run(system, Ignore(), {.max_batch = 0}).Wait().status()}) {
    EXPECT_EQ(error.code(), StatusCode::kInvalidArgument) << error;
  }
  EXPECT_THAT(ErrorOf(one.Async({.dispatcher = "gpu"})),
              IsError(StatusCode::kNotFound, "gpu"));
}

TEST_F(Timing, TicksWithoutDemandAreSkipped) {
  Stall(Tick(1s, 2s, 7));
  system.AdvanceTime(4s);
  EXPECT_THAT(Allow(5), IsEmpty());
  system.AdvanceTime(3500ms);
  EXPECT_THAT(tap.taken(), ElementsAre(7, 7));
}

TEST_F(Timing, GroupedWithinEmitsWhenFullOrLate) {
  const Source<int> slow = Range(0, 4).Concat(Tick(5s, 1s, 9).Take(1));
  EXPECT_THAT(All(slow.GroupedWithin(3, 1s)),
              ElementsAre(Ints{0, 1, 2}, Ints{3}, Ints{9}));
}

TEST_F(Timing, ThrottleStartsFullAndThenShapes) {
  const Running<Done> run =
      Stall(Range(0, 9).Throttle({.elements = 2, .per = 1s, .burst = 3}));
  EXPECT_EQ(Allow(100).size(), 3);
  system.AdvanceTime(1100ms);
  EXPECT_EQ(tap.taken().size(), 5);
  Await(run.Result());
  EXPECT_NEAR(Elapsed() / 1ms, 3000, 2);
}

TEST_F(Timing, ThrottleCanEnforce) {
  const Rate rate = {.elements = 3, .enforce = true};
  EXPECT_EQ(All(Tick(0s, 400ms, 1).Take(20).Throttle(rate)).size(), 20);
  EXPECT_THAT(ErrorOf(Range(0, 4).Throttle(rate)),
              IsError(StatusCode::kResourceExhausted, "3 elements in 1s"));
}

TEST_F(Timing, MapAsyncBoundsItsParallelism) {
  const auto start = [this](int n) { return After(system, n * 1s, n); };
  EXPECT_THAT(All(From({4, 1, 2, 3}).MapAsync(2, start)),
              ElementsAre(4, 1, 2, 3));
  EXPECT_EQ(Elapsed() / 1s, 7);
  EXPECT_THAT(All(From({4, 1, 2, 3}).MapAsyncUnordered(2, start)),
              ElementsAre(1, 2, 4, 3));
  EXPECT_EQ(Elapsed() / 1s, 7 + 6);
}

TEST_F(Timing, MapAsyncRunsCoroutinesSideBySide) {
  const auto wait = [this](int n) -> Task<absl::StatusOr<int>> {
    co_return co_await After(system, 1s, n);
  };
  EXPECT_THAT(All(Range(0, 4).MapAsync(4, wait)), ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(Elapsed() / 1s, 1);
  // The others are destroyed where they wait.
  EXPECT_THAT(All(Range(0, 99).MapAsync(4, wait).Take(5)),
              ElementsAre(0, 1, 2, 3, 4));
}

TEST_F(Timing, Timeouts) {
  const Source<int> twice = Tick(1s, 3s, 0).Take(2);
  const auto late = [](const char* text) {
    return IsError(StatusCode::kDeadlineExceeded, text);
  };
  EXPECT_EQ(All(twice.InitialTimeout(2s)
                    .IdleTimeout(4s)
                    .CompletionTimeout(5s)
                    .BackpressureTimeout(1ms))
                .size(),
            2);
  EXPECT_THAT(ErrorOf(twice.InitialTimeout(500ms)), late("no first element"));
  EXPECT_THAT(ErrorOf(twice.IdleTimeout(2s)), late("no element came"));
  EXPECT_THAT(ErrorOf(twice.CompletionTimeout(3s)), late("did not complete"));
  // It overtakes what waits in the buffer.
  EXPECT_THAT(
      Stall(Range(0, 99).IdleTimeout(1s).BackpressureTimeout(2s).Async())
          .Wait()
          .status(),
      late("no demand for 2s"));
}

TEST_F(Failures, AskEmitsRepliesAndPassesOnErrors) {
  const Source<int> doubled = From({1, -1, 3}).Ask(2, system.Spawn<Doubler>());
  EXPECT_THAT(ErrorOf(doubled), IsError(StatusCode::kDataLoss, "boom"));
  EXPECT_THAT(All(doubled.Supervise(Always(Directive::kResume))),
              ElementsAre(2, 6));
}

TEST_F(Failures, ResumeKeepsStateAndRestartClearsIt) {
  const auto join = [](std::string all, int n) {
    if (n < 0) throw std::invalid_argument("negative");
    return all + std::to_string(n);
  };
  const Source<int> numbers = From({1, 2, -1, 3});
  const Source<std::string> scan = numbers.Scan(std::string(), join);
  const Source<std::string> fold = numbers.Fold(std::string(), join);
  const Decider resume = Always(Directive::kResume);
  const Decider restart = Always(Directive::kRestart);
  EXPECT_THAT(All(scan.Supervise(resume)), ElementsAre("", "1", "12", "123"));
  EXPECT_THAT(All(scan.Supervise(restart)),
              ElementsAre("", "1", "12", "", "3"));
  EXPECT_THAT(All(fold.Supervise(resume)), ElementsAre("123"));
  EXPECT_THAT(All(fold.Supervise(restart)), ElementsAre("3"));
  EXPECT_THAT(ErrorOf(fold.Supervise(Always(Directive::kStop))),
              IsError(StatusCode::kInternal, "negative"));
}

TEST_F(Failures, SupervisionCoversOnlyItsOwnStages) {
  const Decider resume = Always(Directive::kResume);
  const Flow<int> lenient = ThrowAt(1).Async().Supervise(resume);
  EXPECT_THAT(All(Range(0, 3).Via(lenient)), ElementsAre(0, 2));
  EXPECT_EQ(ErrorOf(Range(0, 3).Via(ThrowAt(2)).Via(lenient)), Boom());
  EXPECT_EQ(ErrorOf(Range(0, 3).Via(lenient).Via(ThrowAt(2))), Boom());
  EXPECT_THAT(Await(Range(0, 3)
                        .Via(ThrowAt(2))
                        .Via(lenient)
                        .Run(system, Collect(), {.decide = resume})
                        .Result()),
              ElementsAre(0));
}

TEST_F(Failures, Recover) {
  const Source<int> failing = Range(0, 9).Via(ThrowAt(2));
  const auto again = [&](const absl::Status&) { return failing; };
  const auto last = [](const absl::Status&) { return -1; };
  EXPECT_THAT(All(failing.RecoverWith(2, again).Recover(last)),
              ElementsAre(0, 1, 0, 1, 0, 1, -1));
  EXPECT_EQ(ErrorOf(failing.Recover(
                [](const absl::Status&) { return std::optional<int>(); })),
            Boom());
}

TEST_F(Failures, ASourceRestartsWithBackoff) {
  const Backoff backoff = {.min = 1s, .max = 3s, .jitter = 0};
  tap.Allow(100);
  EXPECT_EQ(
      Stall(Range(0, 9)
                .Via(ThrowAt(1))
                .RestartWithBackoff({.backoff = backoff, .max_restarts = 4}))
          .Wait()
          .status(),
      Boom());
  EXPECT_EQ(tap.taken(), Ints(5, 0));
  EXPECT_EQ(Elapsed() / 1s, 1 + 2 + 3 + 3);
  EXPECT_THAT(All(Single(1).RestartWithBackoff()), ElementsAre(1));
  EXPECT_EQ(All(Single(1).RestartWithBackoff({.on_completion = true}).Take(3)),
            Ints(3, 1));
}

TEST_F(Failures, AFlowRestartsWithoutItsInput) {
  const Flow<int> flow = ThrowAt(1500).RestartWithBackoff();
  EXPECT_EQ(All(Range(0, 3000).Via(flow)).size(), 2999);
  EXPECT_EQ(All(Range(0, 1501).Via(flow)).size(), 1500);
  EXPECT_EQ(ErrorOf(Range(0, 9).Via(ThrowAt(5)).Via(flow)), Boom());
}

TEST_F(Failures, ASinkIsSupervisedOrRestarted) {
  Ints seen;
  const Sink<int> picky = ForEach([&](int n) {
    if (n == 1) return Boom();
    seen.push_back(n);
    return absl::OkStatus();
  });
  const Source<int> numbers = Range(0, 4);
  EXPECT_EQ(numbers.Run(system, picky).Wait().status(), Boom());
  Await(numbers.Run(system, picky.Supervise(Always(Directive::kResume)))
            .Result());
  Await(numbers.Run(system, picky.RestartWithBackoff()).Result());
  EXPECT_THAT(seen, ElementsAre(0, 0, 2, 3, 0, 2, 3));
}

TEST_F(Runs, AKillSwitchEndsBothSides) {
  const KillSwitch kill_switch;
  absl::Status upstream;
  const Source<int> source =
      Counted(&made)
          .OnEnd([&](const absl::Status& status) { upstream = status; })
          .Via(kill_switch);
  const Running<Done> run = Stall(source);
  Allow(2);
  kill_switch.Shutdown();
  kill_switch.Abort(Boom());
  Await(run.Result());
  EXPECT_EQ(upstream.code(), StatusCode::kCancelled);
  EXPECT_THAT(All(source), IsEmpty());
}

TEST_F(Runs, AnAbortOvertakesWhatIsHeld) {
  const KillSwitch kill_switch;
  const Running<Done> run =
      Stall(Counted(&made)
                .Via(kill_switch)
                .Buffer(4)
                .Async()
                .MapAsync(2, [this](int n) { return After(system, 1h, n); }));
  kill_switch.Abort(Boom());
  EXPECT_EQ(run.Wait().status(), Boom());
  EXPECT_LT(Elapsed(), 1s);
}

TEST_F(Runs, CancellingLeavesNothingBehind) {
  const auto token = std::make_shared<int>();
  const Running<Done> run = Counted(&made)
                                .Map([token](int n) { return n; })
                                .Async()
                                .Async()
                                .Run(system, tap.sink(), {.name = "numbers"});
  Allow(100);
  EXPECT_TRUE(system.Resolve("/user/numbers").ok());
  run.Cancel();
  EXPECT_THAT(run.Wait().status(), IsError(StatusCode::kCancelled, "cancel"));
  EXPECT_FALSE(system.Resolve("/user/numbers").ok());
  EXPECT_EQ(token.use_count(), 1);
  EXPECT_EQ(system.DeadLetters(), 0);
}

class Owner : public Actor {
 public:
  using Accepts = Messages<int, Done>;
  Task<absl::StatusOr<int>> On(int n) {
    co_return co_await Range(0, n).Run(*this, Fold(0, std::plus<>()));
  }
  Future<int> On(const Done&) {
    return Never<int>().Run(*this, First()).Result();
  }
};

TEST_F(Runs, AnActorsStreamStopsWithIt) {
  const Ref<Owner> owner = system.Spawn<Owner>();
  EXPECT_EQ(Await(owner.Ask(5)), 10);
  Future<int> endless = owner.Ask(Done{});
  owner.Tell(PoisonPill{});
  EXPECT_THAT(AwaitError(std::move(endless)),
              IsError(StatusCode::kCancelled, "stopped"));
}

TEST_F(Runs, ShutdownEndsThem) {
  const Running<Done> started = Stall(Never<int>().Async());
  const Running<Done> unstarted = Never<int>().Run(system, Ignore());
  ASSERT_TRUE(system.Shutdown().ok());
  EXPECT_EQ(started.Wait().status().code(), StatusCode::kCancelled);
  EXPECT_EQ(unstarted.Wait().status().code(), StatusCode::kCancelled);
  EXPECT_FALSE(Single(1).Run(system, Ignore()).Wait().ok());
}

TEST_F(Runs, AFailureThatNobodyTakesIsLogged) {
  EXPECT_EQ(ErrorOf(Failed<int>(Boom())), Boom());
  system.RunUntilIdle();
  EXPECT_THAT(system.Logs(), IsEmpty());
  Failed<int>(Boom()).Run(system, Ignore());
  system.RunUntilIdle();
  EXPECT_THAT(system.Logs(), ElementsAre(::testing::HasSubstr("boom")));
}

}  // namespace
}  // namespace troupe::streams::test
