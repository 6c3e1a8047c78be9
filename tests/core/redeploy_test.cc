#include "troupe/core/redeploy.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "gtest/gtest.h"
#include "troupe/core/actor.h"
#include "troupe/core/router.h"

namespace troupe {
namespace {

constexpr Duration kLongWait = std::chrono::seconds(60);

class Tally : public Actor {
 public:
  using Accepts = Messages<int>;

  explicit Tally(std::atomic<int>* total) : total_(*total) {}

  void On(int amount) { total_ += amount; }

 private:
  std::atomic<int>& total_;
};

std::map<std::string, ActorOverrides> PoolsOf(int size) {
  return {{"/user/*", {.router = RouterOptions{.pool = size}}}};
}

size_t SizeOf(const AnyRef& pool) {
  return pool.Ask<Routees>(GetRoutees{}, kLongWait).Wait()->routees.size();
}

TEST(Redeploy, ResizesPoolsWhileTheyAreUsedAndSpawned) {
  constexpr int kRounds = 500;
  std::atomic<int> total = 0;
  ActorSystem system({.deployments = PoolsOf(2)});
  const AnyRef pool = system.Spawn(Props::Of<Tally>(&total), "pool");
  std::thread user([&] {
    for (int i = 0; i < kRounds; ++i) {
      pool.Tell(1);
      system.Spawn(Props::Of<Tally>(&total)).Stop();
    }
  });
  for (int i = 0; i < kRounds; ++i) Redeploy(system, PoolsOf(1 + i % 4));
  user.join();

  Redeploy(system, PoolsOf(7));
  EXPECT_EQ(SizeOf(pool), 7);
  EXPECT_EQ(SizeOf(system.Spawn(Props::Of<Tally>(&total))), 7);
  pool.Tell(PoisonPill{});
  ASSERT_TRUE(pool.WhenStopped(kLongWait).Wait().ok());
  EXPECT_EQ(total, kRounds);
}

}  // namespace
}  // namespace troupe
