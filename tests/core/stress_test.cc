// Races on real threads. A seed fixes what each thread does, and the machine
// how they interleave. TROUPE_STRESS_SEEDS sets how many seeds to run.
#include <array>
#include <atomic>
#include <cstdlib>
#include <latch>
#include <random>
#include <thread>

#include "tests/common/environment.h"
#include "tests/core/puppet.h"
#include "troupe/core/mutex.h"

namespace troupe {
namespace {

using testkit::kPatience;

constexpr int kDrivers = 3;
constexpr int kSlots = 24;
constexpr int kStepsPerDriver = 1500;

int Seeds() { return test::NumberFrom("TROUPE_STRESS_SEEDS", 4); }

// What the actors share, and what must balance at the end.
struct World {
  AnyRef Pick(uint64_t dice) {
    Lock lock(mutex);
    return slots[dice % kSlots];
  }
  AnyRef Swap(uint64_t dice, AnyRef actor) {
    Lock lock(mutex);
    return std::exchange(slots[dice % kSlots], std::move(actor));
  }

  Mutex mutex;
  std::array<AnyRef, kSlots> slots ABSL_GUARDED_BY(mutex);
  std::atomic<int> instances = 0;
  std::atomic<int> open_asks = 0;
  std::atomic<int> open_watches = 0;
  std::atomic<int> unaccounted = 0;  // Sent, and neither handled nor reported.
};

struct Numbered {
  int driver;
  int number;
};
struct Step {
  uint64_t dice;
};

ActorOptions RandomOptions(std::mt19937_64& random) {
  ActorOptions options;
  if (random() % 8 == 0) options.dispatcher = random() % 2 ? "side" : kPinned;
  if (random() % 4 == 0) options.mailbox.capacity = 4;
  if (random() % 4 == 0) {
    options.mailbox.priority = [](const Message& message) {
      return message.Is<Step>() ? 0 : 1;
    };
  }
  options.supervision = Always(static_cast<Directive>(random() % 4));
  options.supervision->all_for_one = random() % 16 == 0;
  if (random() % 4 == 0) options.supervision->backoff = {1ms, 2ms};
  if (random() % 4 == 0) {
    constexpr Routing kStrategies[] = {
        Routing::kRoundRobin, Routing::kBalancing, Routing::kSmallestMailbox};
    options.router = {.strategy = kStrategies[random() % 3], .pool = 2};
    if (random() % 2) options.router->resizer = {.messages_per_resize = 2};
  }
  return options;
}

class Racer : public Actor {
 public:
  using Accepts = Messages<Numbered, Step, Get, Terminated>;

  explicit Racer(World* world) : world_(*world) { ++world_.instances; }
  ~Racer() override { --world_.instances; }

  void On(const Numbered& numbered) {
    EXPECT_FALSE(inside_.exchange(true));
    EXPECT_GT(numbered.number, last_[numbered.driver]);
    last_[numbered.driver] = numbered.number;
    --world_.unaccounted;
    inside_ = false;
  }
  int On(Get) { return 1; }
  void On(const Terminated& terminated) {
    EXPECT_TRUE(terminated.actor.recipient()->Finished());
  }

  Task<> On(Step step) {
    std::mt19937_64 random(step.dice);
    const AnyRef other = world_.Pick(random());
    switch (random() % 14) {
      case 0:
        throw std::runtime_error("planned");
      case 1:
        Stop();
        break;
      case 2:
      case 3:
        world_.Swap(random(),
                    Spawn<Racer>(RandomOptions(random), kAnonymous, &world_));
        break;
      case 4:
        Watch(other);
        break;
      case 5:
        Unwatch(other);
        break;
      case 6:
        // Actors that ask each other get on by the timeout.
        static_cast<void>(co_await other.Ask(Step{random()}, 2ms));
        break;
      case 7:
        static_cast<void>(co_await RunBlocking([&] { return random(); }));
        break;
      case 8:
        StartTimer("step", Step{random()}, 1ms);
        break;
      case 9:
        SetReentrant(random() % 2);
        co_await Sleep(1ms);
        break;
      case 10:
        random() % 2 ? Stash(Step{random()}) : UnstashAll();
        break;
      case 11:
        for (const auto child = Spawn<Racer>(kAnonymous, &world_);
             random() % 8 > 0;)
          static_cast<void>(co_await child.Ask(Get{}));
        break;
      case 12:
        ++world_.open_asks;
        other.Ask(Get{}).Then([&world = world_](auto) { --world.open_asks; });
        static_cast<void>(other.Ask(Get{}));
        break;
      default:
        Forward(other, Get{});
    }
  }

 private:
  World& world_;
  std::atomic<bool> inside_ = false;
  std::array<int, kDrivers> last_ = {};
};

// Takes reports on the thread that makes them, so that none is in flight.
class Undertaker final : public Recipient {
 public:
  explicit Undertaker(World& world) : world_(world) {}

  Receipt Deliver(Message report) override {
    if (report.As<DeadLetter>()->message->Is<Numbered>()) --world_.unaccounted;
    return Receipt::Accepted();
  }
  std::string Path() const override { return "/undertaker"; }
  ActorSystem* System() const override { return nullptr; }

 private:
  World& world_;
};

void Drive(ActorSystem& system, World& world, int driver, uint64_t seed) {
  std::mt19937_64 random(seed);
  for (int number = 1; number <= kStepsPerDriver; ++number) {
    const uint64_t slot = random();
    const AnyRef actor = world.Pick(slot);
    const uint64_t dice = random() % 32;
    if (!actor || actor.recipient()->Finished() || dice == 0) {
      const AnyRef fresh =
          system.Spawn<Racer>(RandomOptions(random), kAnonymous, &world);
      world.Swap(slot, fresh).Stop();
    } else if (dice < 12) {
      ++world.unaccounted;
      actor.Tell(Numbered{driver, number});
    } else if (dice < 22) {
      actor.Tell(Step{random()});
    } else if (dice < 27) {
      ++world.open_asks;
      actor.Ask(Step{random()}).Then([&](auto) { --world.open_asks; });
    } else if (dice == 27) {
      ++world.open_watches;
      actor.WhenStopped(kForever).Then([&](auto) { --world.open_watches; });
    } else if (dice == 28) {
      random() % 2 ? actor.Tell(PoisonPill{}) : actor.Tell(Kill{});
    } else if (dice == 29) {
      system.Select("/user/*/*").Tell(Get{});
    } else {
      static_cast<void>(actor.Ask(Get{}, 1ms).Wait());
    }
  }
}

class StressTest : public ::testing::TestWithParam<int> {
 protected:
  static SystemOptions Options() {
    return {.log = [](const LogRecord&) {},
            .dispatcher = {.parallelism_min = GetParam(),
                           .parallelism_max = GetParam()},
            .dispatchers = {{"side", {.throughput = 1}}}};
  }
};

TEST_P(StressTest, EverythingIsAccountedFor) {
  for (int seed = 0; seed < Seeds(); ++seed) {
    SCOPED_TRACE(seed);
    World world;
    ActorSystem system(Options());
    system.events().Subscribe<DeadLetter>(AnyRef(MakeRef<Undertaker>(world)));
    {
      std::vector<std::jthread> drivers;
      for (int i = 0; i < kDrivers; ++i) {
        drivers.emplace_back(Drive, std::ref(system), std::ref(world), i,
                             (seed * 100 + GetParam()) * kDrivers + i);
      }
    }
    ASSERT_EQ(system.Shutdown(kPatience), absl::OkStatus());
    EXPECT_EQ(world.instances, 0);
    EXPECT_EQ(world.open_asks, 0);
    EXPECT_EQ(world.open_watches, 0);
    EXPECT_EQ(world.unaccounted, 0);
  }
}

class Tally : public Actor {
 public:
  using Accepts = Messages<Numbered>;

  explicit Tally(std::latch* all) : all_(*all) {}

  void On(const Numbered& numbered) {
    EXPECT_LT(std::exchange(last_[numbered.driver], numbered.number),
              numbered.number);
    all_.count_down();
  }

 private:
  std::latch& all_;
  std::array<int, kDrivers> last_ = {};
};

// With no stop to prompt anyone, a lost wake-up hangs this.
TEST_P(StressTest, PoolThatChangesSizeLosesAndReordersNothing) {
  constexpr int kEach = 5000;
  for (const Routing strategy : {Routing::kRoundRobin, Routing::kBalancing}) {
    std::latch all(kDrivers * kEach);
    ActorSystem system(Options());
    const auto pool = system.Spawn<Tally>(
        {.router = {{.strategy = strategy, .pool = 1}}}, "pool", &all);
    std::vector<std::jthread> drivers;
    for (int driver = 0; driver < kDrivers; ++driver) {
      drivers.emplace_back([&pool, driver] {
        for (int number = 1; number <= kEach; ++number) {
          EXPECT_TRUE(pool.Tell(Numbered{driver, number}));
          if (number % 50 == 0) std::this_thread::yield();
        }
      });
    }
    for (int i = 0; i < 100; ++i)
      Await(pool.Ask(AdjustPoolSize{i % 2 == 0 ? 3 : -3}, kPatience));
    all.wait();
    EXPECT_EQ(system.DeadLetters(), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Workers, StressTest, ::testing::Values(2, 3, 8, 16),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace troupe
