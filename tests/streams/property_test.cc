// Random pipelines against a plain loop over a vector, under random demand,
// failure and cancellation. TROUPE_STREAM_SEEDS sets how many.
#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/common/environment.h"
#include "tests/streams/support.h"

namespace troupe::streams::test {
namespace {

// A pipeline, and beside it what it must give.
class Case {
 public:
  Case(ActorSystem& system, unsigned seed) : system_(system), random_(seed) {
    expected.resize(Below(8) == 0 ? Below(1500) : Below(40));
    for (int& n : expected) n = Below(100);
    fails = Below(4) == 0;
    const Source<int> start =
        From(expected).Concat(fails ? Failed<int>(Boom()) : Empty<int>());
    source = Defer([this, start](const Context&) {
      ++open;
      return start.OnEnd([this](const absl::Status&) { --open; });
    });
    story = absl::StrCat("seed ", seed, ": ", expected.size(), " elements",
                         fails ? " and a failure" : "");
    for (int left = Below(9); left > 0; --left) {
      const Step& step = kSteps[Below(std::size(kSteps))];
      const int k = 1 + Below(Below(4) == 0 ? 100 : 6);
      absl::StrAppend(&story, ", ", step.name, "(", k, ")");
      (this->*step.add)(k);
    }
  }

  int Below(size_t limit) { return static_cast<int>(random_() % limit); }

  Source<int> source = Empty<int>();
  Ints expected;
  bool fails;  // After `expected`.
  std::string story;
  std::atomic<int> open = 0;  // Runs of the first stage that have not ended.

 private:
  using Branches = std::vector<Source<int>>;

  struct Step {
    const char* name;
    void (Case::*add)(int k);
  };
  static const Step kSteps[24];

  static int Mix(int a, int b) { return (a * 31 + b) % 101; }

  void Expand(const std::function<Ints(int)>& each) {
    for (const int n : std::exchange(expected, {})) {
      for (const int m : each(n)) expected.push_back(m);
    }
  }

  void EndAt(size_t index, bool with_failure) {
    if (index > expected.size()) return;
    expected.resize(index);
    fails = with_failure;
  }

  size_t IndexOf(const std::function<bool(int)>& is_it) const {
    const auto found = std::find_if(expected.begin(), expected.end(), is_it);
    return found != expected.end() ? found - expected.begin() : kUnlimited;
  }

  // For the operators that keep no order.
  void Sort() {
    source = source.Grouped(kUnlimited).MapConcat([](Ints all) {
      std::sort(all.begin(), all.end());
      return all;
    });
    std::sort(expected.begin(), expected.end());
    if (fails) expected.clear();
  }

  std::function<Future<int>(int)> Delayed() {
    return [&system = system_](int n) {
      Promise<int> promise;
      Future<int> future = promise.GetFuture();
      auto set = [promise = std::move(promise), n]() mutable {
        promise.Set(n);
      };
      n % 20 != 0 ? set() : void(system.After(n * 20us, std::move(set)));
      return future;
    };
  }

  void Map(int k) {
    source = source.Map([k](int n) { return Mix(n, k); });
    for (int& n : expected) n = Mix(n, k);
  }
  void Filter(int k) {
    source = source.Filter([k](int n) { return n % k != 1; });
    std::erase_if(expected, [k](int n) { return n % k == 1; });
  }
  void MapConcat(int k) {
    const auto each = [k](int n) { return Ints((n + k) % 3, n); };
    source = source.MapConcat(each);
    Expand(each);
  }
  void FlatMapConcat(int k) {
    const auto each = [k](int n) { return Ints((n + k) % 3, n); };
    source = source.FlatMapConcat([each](int n) {
      return n == 7 ? From(each(n)).Async() : From(each(n));
    });
    Expand(each);
  }
  void Scan(int k) {
    source = source.Scan(k, Mix);
    expected.insert(expected.begin(), k);
    std::partial_sum(expected.begin(), expected.end(), expected.begin(), Mix);
  }
  void Take(int k) {
    source = source.Take(k - 1);
    EndAt(k - 1, false);
  }
  void Drop(int k) {
    source = source.Drop(k);
    expected.erase(expected.begin(),
                   expected.begin() + std::min<size_t>(k, expected.size()));
  }
  void TakeWhile(int k) {
    source = source.TakeWhile([k](int n) { return n != k; });
    EndAt(IndexOf([k](int n) { return n == k; }), false);
  }
  void DropWhile(int k) {
    source = source.DropWhile([k](int n) { return n % k != 0; });
    const size_t first = IndexOf([k](int n) { return n % k == 0; });
    expected.erase(expected.begin(),
                   expected.begin() + std::min(first, expected.size()));
  }
  void Grouped(int k) {
    source = source.Grouped(k).Map([](const Ints& group) {
      return std::accumulate(group.begin(), group.end(), 0, Mix);
    });
    const Ints before = std::exchange(expected, {});
    for (size_t i = 0; i < before.size(); ++i) {
      if (i % k == 0) expected.push_back(0);
      expected.back() = Mix(expected.back(), before[i]);
    }
    if (fails && before.size() % k != 0) expected.pop_back();
  }
  void Buffer(int k) { source = source.Buffer(k); }
  void Throttle(int k) {
    source = source.Throttle({.elements = 20u * k, .per = 1ms});
  }
  void Async(int k) { source = source.Async({.buffer = k % 2 == 0 ? 0u : k}); }
  void MapAsync(int k) { source = source.MapAsync(k, Delayed()); }
  void Throw(int k) {
    source = source.Via(ThrowAt(k));
    EndAt(IndexOf([k](int n) { return n == k; }), true);
  }
  void Resume(int k) {
    source = source.Via(ThrowAt(k).Supervise(
        [](const std::exception&) { return Directive::kResume; }));
    std::erase(expected, k);
  }
  void Recover(int k) {
    source = source.Recover([k](const absl::Status&) { return k; });
    if (std::exchange(fails, false)) expected.push_back(k);
  }
  void Zip(int k) {
    // With equal lengths, either ending may come first.
    const int length = k + (std::ssize(expected) == k);
    source = source.Zip(Range(0, length)).Map([](std::pair<int, int> both) {
      return Mix(both.first, both.second);
    });
    EndAt(length, false);
    for (int i = 0; i < std::ssize(expected); ++i)
      expected[i] = Mix(expected[i], i);
  }
  void Broadcast(int k) {
    source = source.Broadcast(2, [k](const Branches& branches) {
      return branches[0]
          .Buffer(k)
          .Zip(branches[1].Async())
          .Map([](std::pair<int, int> both) {
            return Mix(both.first, both.second);
          });
    });
    for (int& n : expected) n = Mix(n, n);
  }
  void Unordered(int k) {
    source = source.MapAsyncUnordered(k, Delayed());
    Sort();
  }
  void FlatMapMerge(int k) {
    const auto each = [](int n) { return Ints(n % 3, n); };
    source = source.FlatMapMerge(k, [each](int n) { return From(each(n)); });
    Expand(each);
    Sort();
  }
  void Balance(int k) {
    source = source.Balance(1 + k % 4, Flow<int>());
    Sort();
  }
  void Partition(int k) {
    source = source.Partition(k, [k](int n) { return n % k; }, Merge<int>);
    Sort();
  }
  void GroupBy(int k) {
    source = source.GroupBy(
        k, [k](int n) { return n % k; },
        [](int, const Source<int>& group) { return group.Drop(1); });
    std::vector<bool> seen(k);
    Expand([&](int n) {
      Ints kept(seen[n % k] ? 1 : 0, n);
      seen[n % k] = true;
      return kept;
    });
    Sort();
  }

  ActorSystem& system_;
  std::mt19937 random_;
};

#define TROUPE_STEP(name) {#name, &Case::name}
const Case::Step Case::kSteps[] = {
    TROUPE_STEP(Map),          TROUPE_STEP(Filter),
    TROUPE_STEP(MapConcat),    TROUPE_STEP(FlatMapConcat),
    TROUPE_STEP(Scan),         TROUPE_STEP(Take),
    TROUPE_STEP(Drop),         TROUPE_STEP(TakeWhile),
    TROUPE_STEP(DropWhile),    TROUPE_STEP(Grouped),
    TROUPE_STEP(Buffer),       TROUPE_STEP(Throttle),
    TROUPE_STEP(Async),        TROUPE_STEP(MapAsync),
    TROUPE_STEP(Throw),        TROUPE_STEP(Resume),
    TROUPE_STEP(Recover),      TROUPE_STEP(Zip),
    TROUPE_STEP(Broadcast),    TROUPE_STEP(Unordered),
    TROUPE_STEP(FlatMapMerge), TROUPE_STEP(Balance),
    TROUPE_STEP(Partition),    TROUPE_STEP(GroupBy)};
#undef TROUPE_STEP

void Check(testkit::Clock clock, ActorSystem& system, unsigned seed) {
  Case test(system, seed);
  SCOPED_TRACE(test.story);
  const size_t size = test.expected.size();
  const bool cancels = test.Below(4) == 0;
  const size_t wanted = cancels ? test.Below(size + 1) : size + 1;
  const Tap<int> tap;
  // A stream that stalls ends with an error that no case expects.
  const Running<Done> run =
      test.source.CompletionTimeout(testkit::kPatience)
          .Run(system, tap.sink(), {.max_batch = size_t{1} << test.Below(11)});
  for (size_t allowed = 0; allowed < wanted;) {
    const size_t more = std::min<size_t>(
        wanted - allowed, 1 + test.Below(test.Below(5) == 0 ? 500 : 4));
    tap.Allow(more);
    allowed += more;
    clock == testkit::Clock::kVirtual ? system.AdvanceTime(test.Below(3) * 1ms)
                                      : std::this_thread::yield();
  }
  if (cancels) run.Cancel();
  const absl::Status status = run.Wait().status();
  const Ints taken = tap.taken();
  if (cancels && absl::IsCancelled(status)) {
    ASSERT_LE(taken.size(), size);
    test.expected.resize(taken.size());
  } else {
    ASSERT_EQ(status, test.fails ? Boom() : absl::OkStatus());
  }
  ASSERT_EQ(taken, test.expected);
  ASSERT_EQ(test.open, 0);
}

void CheckMany(testkit::Clock clock, unsigned share) {
  const unsigned seeds =
      troupe::test::NumberFrom("TROUPE_STREAM_SEEDS", 3000) / share;
  testkit::TestSystem system({}, clock);
  for (unsigned seed = 0; seed < seeds && !::testing::Test::HasFailure();
       ++seed)
    Check(clock, system, seed);
  EXPECT_EQ(system.DeadLetters(), 0);
}

TEST(RandomPipelines, OnVirtualTime) { CheckMany(testkit::Clock::kVirtual, 1); }
TEST(RandomPipelines, OnThreads) { CheckMany(testkit::Clock::kReal, 5); }

class Echo : public Actor {
 public:
  using Accepts = Messages<int>;
  int On(int n) { return n; }
};

TEST(EndlessStreams, LeaveTheOnlyThreadToOthers) {
  testkit::TestSystem system({.dispatcher = {.parallelism_max = 1}},
                             testkit::Clock::kReal);
  std::atomic<int> made[3] = {};
  const Running<Done> runs[] = {
      Counted(&made[0]).Run(system, Ignore()),
      Counted(&made[1])
          .Async()
          .Filter([](int) { return false; })
          .Run(system, Ignore()),
      Counted(&made[2])
          .FlatMapConcat([](int) { return Empty<int>(); })
          .Run(system, Ignore())};
  const Ref<Echo> echo = system.Spawn<Echo>();
  for (int n = 0; n < 100 || !made[0] || !made[1] || !made[2]; ++n)
    ASSERT_EQ(Await(echo.Ask(n, testkit::kPatience)), n);
  for (const Running<Done>& run : runs) {
    run.Cancel();
    EXPECT_EQ(run.Wait().status().code(), StatusCode::kCancelled);
  }
}

// Here no spare thread can stand in for a worker that a stream keeps.
TEST(EndlessStreams, TakeTurnsWithActors) {
  testkit::TestSystem system;
  std::atomic<int> made = 0;
  const Running<Done> run =
      Counted(&made).Run(system, Ignore(), {.max_batch = 1});
  const Ref<Echo> echo = system.Spawn<Echo>();
  for (int n = 0; n < 100; ++n) ASSERT_EQ(Await(echo.Ask(n)), n);
  EXPECT_THAT(made,
              ::testing::AllOf(::testing::Gt(100), ::testing::Lt(100'000)));
  run.Cancel();
  EXPECT_EQ(run.Wait().status().code(), StatusCode::kCancelled);
}

}  // namespace
}  // namespace troupe::streams::test
