// The workloads that the peers run in one process.
#include <algorithm>
#include <cstdint>
#include <thread>
#include <vector>

#include "bench/pairs.h"
#include "bench/workload.h"
#include "troupe/core/check.h"
#include "troupe/core/context.h"
#include "troupe/core/internal/resident_memory.h"
#include "troupe/core/metrics.h"
#include "troupe/core/system.h"

namespace troupe::bench {
namespace {

struct Number {
  int64_t n() const { return value; }
  void set_n(int64_t n) { value = n; }

  int64_t value = 0;
};

// If `watched`, metrics are collected ten times a second and tracing is on, but
// no message is in a trace.
double LocalPairs(int pairs, Rally rally, bool watched = false) {
  ActorSystem system;
  if (watched) {
    SetSpanSink(system, [](const Span&) {});
    system.Every(std::chrono::milliseconds(100),
                 [&system] { system.metrics().Collect(); });
  }
  std::vector<AnyRef> echoes;
  for (int i = 0; i < pairs; ++i)
    echoes.push_back(system.Spawn<Echo<Number>>());
  return Play(system, echoes, rally, Number());
}

double Pairs(bool watched) { return LocalPairs(64, {100, 100'000}, watched); }

// The median of some rounds of each in turn.
double WatchedShare() {
  std::vector<double> shares;
  for (int round = 0; round < 15; ++round) {
    const double plain = Pairs(false);
    shares.push_back(100 * Pairs(true) / plain);
  }
  std::ranges::sort(shares);
  return shares[shares.size() / 2];
}

// Adds up `count` numbers, tells `next` the sum, and stops.
class Sum : public Actor {
 public:
  using Accepts = Messages<int64_t>;

  Sum(AnyRef next, int64_t count) : next_(std::move(next)), left_(count) {}

  void On(int64_t n) {
    sum_ += n;
    if (--left_ > 0) return;
    next_.Tell(sum_);
    Stop();
  }

 private:
  const AnyRef next_;
  int64_t left_;
  int64_t sum_ = 0;
};

class Expect : public Actor {
 public:
  using Accepts = Messages<int64_t>;

  explicit Expect(int64_t wanted) : wanted_(wanted) {}

  void On(int64_t sum) {
    TROUPE_CHECK(sum == wanted_);
    Stop();
  }

 private:
  const int64_t wanted_;
};

class Flood : public Actor {
 public:
  Flood(const Ref<Sum>& sink, int64_t count) {
    for (int64_t n = 0; n < count; ++n) sink.Tell(int64_t{1});
  }
};

double FanIn() {
  constexpr int64_t kSenders = 100;
  constexpr int64_t kEach = 100'000;
  ActorSystem system;
  const AnyRef result = system.Spawn<Expect>("result", kSenders * kEach);
  const Ref<Sum> sink = system.Spawn<Sum>("sink", result, kSenders * kEach);
  const Stopwatch watch;
  for (int64_t i = 0; i < kSenders; ++i)
    system.Spawn<Flood>(kAnonymous, sink, kEach);
  TROUPE_CHECK(result.WhenStopped(kForever).Wait().ok());
  return kSenders * kEach / watch.Seconds();
}

class Branch : public Sum {
 public:
  Branch(const AnyRef& parent, int64_t first, int64_t size)
      : Sum(parent, size == 1 ? 1 : 10) {
    if (size == 1) {
      On(first);
      return;
    }
    for (int64_t i = 0; i < 10; ++i)
      Spawn<Branch>(kAnonymous, Self(), first + i * (size / 10), size / 10);
  }
};

double Skynet() {
  ActorSystem system;
  const AnyRef result = system.Spawn<Expect>("result", 499'999'500'000);
  const Stopwatch watch;
  const AnyRef root = system.Spawn<Branch>("root", result, 0, 1'000'000);
  TROUPE_CHECK(result.WhenStopped(kForever).Wait().ok());
  TROUPE_CHECK(root.WhenStopped(kForever).Wait().ok());
  return 1'111'111 / watch.Seconds();
}

double Idle() {
  constexpr int kCount = 1'000'000;
  ActorSystem system;
  const size_t before = ResidentMemory();
  std::vector<AnyRef> actors;
  actors.reserve(kCount);
  for (int i = 0; i < kCount; ++i)
    actors.push_back(system.Spawn<Echo<Number>>());
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  return static_cast<double>(ResidentMemory() - before) / kCount;
}

const Workload kWorkloads[] = {
    {"pingpong", "msg/s", [] { return LocalPairs(1, {1, 2'000'000}); }},
    {"pairs", "msg/s", [] { return Pairs(false); }},
    {"pairs_watched", "%", WatchedShare},
    {"fanin", "msg/s", FanIn},
    {"skynet", "actors/s", Skynet},
    {"idle", "bytes/actor", Idle},
};

}  // namespace
}  // namespace troupe::bench
