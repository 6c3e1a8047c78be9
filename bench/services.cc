// Pub/sub and replicated data on three processes.
#include <algorithm>
#include <chrono>
#include <semaphore>
#include <string>
#include <thread>

#include "bench.pb.h"
#include "bench/member.h"
#include "bench/other_process.h"
#include "bench/workload.h"
#include "troupe/cluster/pub_sub.h"
#include "troupe/cluster/replicated.h"
#include "troupe/core/check.h"
#include "troupe/core/metrics.h"

namespace troupe::bench {
namespace {

using namespace std::chrono_literals;

constexpr int kSubscribers = 100;  // On each node.
constexpr int kPublished = 200'000;
constexpr int kElements = 100'000;
constexpr int kAdditions = 10;
constexpr int kPeers = Member::kNodes - 1;

// Reports when it has had every message, in order.
class Listener : public Actor {
 public:
  using Accepts = Messages<Ball>;

  void On(const Ball& ball) {
    TROUPE_CHECK(ball.n() == seen_++);
    if (seen_ == kPublished) PubSub(System()).Publish("reports", Ball());
  }

 private:
  int64_t seen_ = 0;
};

// Reports each time that its node's set has changed.
class SetWatcher : public Actor {
 public:
  using Accepts = Messages<DataChanged>;

  void On(const DataChanged&) { PubSub(System()).Publish("reports", Ball()); }
};

class Collector : public Actor {
 public:
  using Accepts = Messages<Ball>;

  explicit Collector(std::counting_semaphore<>* reports) : reports_(*reports) {}
  void On(const Ball&) { reports_.release(); }

 private:
  std::counting_semaphore<>& reports_;
};

void Subscribe(ActorSystem& system) {
  for (int i = 0; i < kSubscribers; ++i) {
    PubSub(system)
        .Subscribe("balls", system.Spawn<Listener>(kAnonymous))
        .Wait()
        .value();
  }
}

void Serve(const std::string& seed) {
  const Member member(seed, [](Config&, Types&) {});
  ActorSystem& system = member->system();
  std::jthread prepare([&] {
    member.AwaitWhole();
    Subscribe(system);
    const AnyRef watcher = system.Spawn<SetWatcher>("watcher");
    TROUPE_CHECK(Replicated<ORSet>(system, "set").Subscribe(watcher).ok());
    PubSub(system).Publish("reports", Ball());
  });
  Server::AnnounceAndWait(member->address());
}

// Three nodes, whose subscribers are ready.
class Trio {
 public:
  Trio() {
    member_.AwaitWhole();
    Subscribe(system());
    AwaitReports(kPeers);
  }

  ActorSystem& system() { return member_->system(); }
  void AwaitReports(int count) {
    while (count-- > 0) TROUPE_CHECK(reports_.try_acquire_for(1min));
  }

 private:
  std::counting_semaphore<> reports_{0};
  const Member member_{"", [](Config&, Types&) {}};
  const Future<Done> collecting_ = PubSub(system()).Subscribe(
      "reports", system().Spawn<Collector>("collector", &reports_));
  const OtherProcess second_{"services", member_->address()};
  const OtherProcess third_{"services", member_->address()};
};

// One thread publishes as fast as it is let.
double Publish() {
  Trio trio;
  const AnyRef topic = PubSub(trio.system()).Topic("balls");
  Ball ball;
  ball.set_body(std::string(32, 'x'));
  const Stopwatch watch;
  for (int n = 0; n < kPublished; ++n) {
    ball.set_n(n);
    topic.Tell(ball);
  }
  trio.AwaitReports(Member::kNodes * kSubscribers);
  return 1.0 * kPublished * Member::kNodes * kSubscribers / watch.Seconds();
}

// The worst of several additions to a large set.
struct Addition {
  double bytes = 0;    // To each peer, with all that confirms it.
  double seconds = 0;  // Until both peers have reported it.
};

Addition Add() {
  Trio trio;
  const Replicated<ORSet> set(trio.system(), "set");
  const auto add = [&](int first, int end) {
    set.Update([&](ORSet& value) {
         for (int i = first; i < end; ++i)
           value.Add("element-" + std::to_string(i));
       })
        .Wait()
        .value();
    trio.AwaitReports(kPeers);
  };
  const auto sent_at_rest = [&] {
    std::this_thread::sleep_for(400ms);
    const auto metrics = trio.system().metrics().Collect();
    return std::ranges::find(metrics, "troupe_data_sent_bytes_total",
                             &Metric::name)
        ->value;
  };
  add(0, kElements);
  Addition worst;
  double sent = sent_at_rest();
  for (int i = kElements; i < kElements + kAdditions; ++i) {
    const Stopwatch watch;
    add(i, i + 1);
    worst.seconds = std::max(worst.seconds, watch.Seconds());
    const double before = std::exchange(sent, sent_at_rest());
    worst.bytes = std::max(worst.bytes, (sent - before) / kPeers);
  }
  return worst;
}

const Server kServer("services", Serve);

const Workload kWorkloads[] = {
    {"pubsub", "msg/s", Publish},
    {"data_add_bytes", "B", [] { return Add().bytes; }},
    {"data_add_latency", "ms", [] { return Add().seconds * 1e3; }},
};

}  // namespace
}  // namespace troupe::bench
