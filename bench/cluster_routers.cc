// `remote_pairs` through a round-robin cluster router, to two other nodes.
#include <latch>
#include <string>
#include <thread>
#include <utility>

#include "bench.pb.h"
#include "bench/member.h"
#include "bench/other_process.h"
#include "bench/pairs.h"
#include "troupe/core/router.h"

namespace troupe::bench {
namespace {

constexpr int kSenders = 10;
constexpr Rally kRally = {1000, 200'000};

// As Pinger, but for replies that overtake each other.
class Sender : public Actor {
 public:
  using Accepts = Messages<Ball>;

  Sender(AnyRef router, std::latch* done)
      : router_(std::move(router)), done_(done) {
    Ball ball;
    ball.set_body(std::string(32, 'x'));
    for (int64_t n = 0; n < kRally.window; ++n) router_.Tell(ball);
  }

  void On(Ball ball) {
    ball.set_n(++heard_);
    if (heard_ + kRally.window <= kRally.trips) router_.Tell(std::move(ball));
    if (heard_ == kRally.trips) done_->count_down();
  }

 private:
  const AnyRef router_;
  std::latch* const done_;
  int64_t heard_ = 0;
};

void Deploy(Config& config, Types& types) {
  types.Add<Echo<Ball>>("Echo");
  config.actors["echo"].type = "Echo";
}

double Routed(bool pool) {
  const Member member("", Deploy);
  const OtherProcess second("routee", member->address());
  const OtherProcess third("routee", member->address());
  member.AwaitWhole();
  RouterOptions options = {.cluster = ClusterRouting{.allow_local = false}};
  if (!pool) options.paths = {"/user/echo"};
  const AnyRef router = member->system().Spawn(
      pool ? member->PropsOf("Echo")->With({.router = options})
           : Props::Group(options),
      "router");
  while (router.Ask<Routees>(GetRoutees()).Wait()->routees.size() <
         Member::kNodes - 1)
    std::this_thread::yield();
  std::latch done(kSenders);
  const Stopwatch watch;
  for (int i = 0; i < kSenders; ++i)
    member->system().Spawn<Sender>(kAnonymous, router, &done);
  done.wait();
  return 2.0 * kSenders * kRally.trips / watch.Seconds();
}

const Server kServer("routee", [](const std::string& seed) {
  const Member member(seed, Deploy);
  Server::AnnounceAndWait(member->address());
});

const Workload kWorkloads[] = {
    {"cluster_group", "msg/s", [] { return Routed(/*pool=*/false); }},
    {"cluster_pool", "msg/s", [] { return Routed(/*pool=*/true); }},
};

}  // namespace
}  // namespace troupe::bench
