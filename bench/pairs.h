// Pairs of actors that bounce numbered messages, on one node or two.
#ifndef TROUPE_BENCH_PAIRS_H_
#define TROUPE_BENCH_PAIRS_H_

#include <cstdint>
#include <latch>
#include <utility>
#include <vector>

#include "bench/workload.h"
#include "troupe/core/check.h"
#include "troupe/core/system.h"

namespace troupe::bench {

template <class Ball>
class Echo : public Actor {
 public:
  using Accepts = Messages<Ball>;
  Ball On(Ball ball) { return ball; }
};

struct Rally {
  int64_t window;  // Messages in flight.
  int64_t trips;
};

template <class Ball>
class Pinger : public Actor {
 public:
  using Accepts = Messages<Ball>;

  Pinger(AnyRef echo, Rally rally, Ball ball, std::latch* done)
      : echo_(std::move(echo)), rally_(rally), done_(done) {
    for (int64_t n = 0; n < rally.window; ++n) {
      ball.set_n(n);
      echo_.Tell(ball);
    }
  }

  void On(Ball ball) {
    TROUPE_CHECK(ball.n() == next_++);
    ball.set_n(ball.n() + rally_.window);
    if (ball.n() < rally_.trips) echo_.Tell(std::move(ball));
    if (next_ == rally_.trips) done_->count_down();
  }

 private:
  const AnyRef echo_;
  const Rally rally_;
  std::latch* const done_;
  int64_t next_ = 0;
};

// Gives messages a second, counted in both directions.
template <class Ball>
double Play(ActorSystem& system, const std::vector<AnyRef>& echoes, Rally rally,
            const Ball& ball) {
  std::latch done(std::ssize(echoes));
  const Stopwatch watch;
  for (const AnyRef& echo : echoes)
    system.Spawn<Pinger<Ball>>(kAnonymous, echo, rally, ball, &done);
  done.wait();
  return 2.0 * static_cast<double>(std::ssize(echoes) * rally.trips) /
         watch.Seconds();
}

}  // namespace troupe::bench

#endif  // TROUPE_BENCH_PAIRS_H_
