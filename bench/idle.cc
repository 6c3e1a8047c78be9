// What the oldest member of three uses once traffic has ended.
#include <ctime>
#include <string>
#include <thread>

#include "bench.pb.h"
#include "bench/member.h"
#include "bench/other_process.h"
#include "bench/pairs.h"
#include "bench/workload.h"

namespace troupe::bench {
namespace {

void Deploy(Config& config, Types& types) {
  types.Add<Echo<Ball>>("Echo");
  config.actors["echo"].type = "Echo";
  config.entities["echo"].actor.type = "Echo";
}

double PercentOfACore() {
  const Member member("", Deploy);
  const OtherProcess second("idle", member->address());
  const OtherProcess third("idle", member->address());
  member.AwaitWhole();
  const AnyRef echo = member->system().FromUri("troupe://troupe@" +
                                               second.address() + "/user/echo");
  Play(member->system(), {echo}, {1, 5000}, Ball());
  const Stopwatch watch;
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::seconds(5));
  return 100.0 * (std::clock() - before) / CLOCKS_PER_SEC / watch.Seconds();
}

const Server kServer("idle", [](const std::string& seed) {
  const Member member(seed, Deploy);
  Server::AnnounceAndWait(member->address());
});

const Workload kWorkload("idle_cpu", "%", PercentOfACore);

}  // namespace
}  // namespace troupe::bench
