// The wheel, the scheduler, keyed timers and the receive timeout.
#include <map>
#include <memory>
#include <random>

#include "core/src/timer_wheel.h"
#include "tests/core/puppet.h"

namespace troupe {
namespace {

using internal::Tick;
using TimerTest = PuppetTest;
using ReceiveTimeoutTest = PuppetTest;

struct AlarmOwner : RefCounted {
  internal::Alarm alarm{.owner = this};
};

TEST(TimerWheelTest, AgreesWithAModel) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    // Small and huge alike, so that every level is used.
    const auto span = [&] {
      return static_cast<Tick>(random() %
                               (Tick{2} << random() % (seed % 36 + 1)));
    };
    std::vector<RefPtr<AlarmOwner>> owners(50);
    for (auto& owner : owners) owner = MakeRef<AlarmOwner>();
    internal::TimerWheel wheel;
    std::map<const RefCounted*, Tick> model;
    std::vector<internal::DueAlarm> due;
    Tick now = 0;
    for (int step = 0; step < 1000; ++step) {
      AlarmOwner& owner = *owners[random() % owners.size()];
      if (random() % 3 > 0) {
        ASSERT_EQ(wheel.Cancel(owner.alarm), model.erase(&owner) == 1);
        if (random() % 4 > 0)
          wheel.Set(owner.alarm, model[&owner] = now + span());
        continue;
      }
      now += span();
      due.clear();
      const Tick next = wheel.Advance(now, due);
      ASSERT_GT(next, now);
      for (const internal::DueAlarm& alarm : due) {
        ASSERT_LE(model.at(alarm.owner.get()), now);
        model.erase(alarm.owner.get());
      }
      for (const auto& [waiting, tick] : model) ASSERT_GE(tick, next);
    }
    due.clear();
    wheel.Close(due);
    EXPECT_EQ(due.size(), model.size());
    EXPECT_FALSE(wheel.Set(owners[0]->alarm, now));
  }
}

TEST_F(TimerTest, SchedulerRunsInOrderNeverEarlyAndCancels) {
  const auto note = [this](const char* text) {
    return [this, text] { mail_.push_back(text); };
  };
  const Timer late = system_.After(20ms, note("late"));
  system_.After(10ms, note("first"));
  system_.After(10ms, note("second"));
  system_.After(kForever, note("never"));
  const Timer cancelled = system_.After(5ms, note("cancelled"));
  const Timer every = system_.Every(15ms, note("every"));
  EXPECT_TRUE(cancelled.Cancel());
  system_.AdvanceTime(10ms - Duration(1));
  EXPECT_THAT(Mail(), IsEmpty());
  system_.AdvanceTime(21ms);
  EXPECT_EQ(Mail(), (Lines{"first", "second", "every", "late", "every"}));
  EXPECT_FALSE(late.Cancel());
  EXPECT_TRUE(every.Cancel());
  system_.AdvanceTime(1h);
  EXPECT_THAT(Mail(), IsEmpty());
}

TEST_F(TimerTest, RepeatingCallCanCancelItself) {
  int runs = 0;
  Timer timer;
  timer = system_.Every(1s, [&] {
    if (++runs == 3) timer.Cancel();
  });
  system_.AdvanceTime(1h);
  EXPECT_EQ(runs, 3);
}

TEST_F(TimerTest, QueuedTickOfACancelledOrReplacedTimerIsNeverSeen) {
  const auto a = Start("a");
  a.Tell(DoAsync{[](Puppet& self) -> Task<> {
    self.StartTimer("cancelled", 1, 1s);
    self.StartTimer("replaced", 2, 1s);
    self.StartTimer("kept", 3, 1s);
    co_await self.Sleep(2s);
    self.CancelTimer("cancelled");
    self.StartTimer("replaced", 4, 1s);
    EXPECT_TRUE(self.HasTimer("kept"));
  }});
  system_.AdvanceTime(1h);
  EXPECT_EQ(Mail(), (Lines{"a 3", "a 4"}));
  In(a, [](Puppet& self) { EXPECT_FALSE(self.HasTimer("kept")); });
}

TEST_F(TimerTest, FixedRateMakesUpForLateTicksAndFixedDelayDoesNot) {
  const std::pair<Repeat, int> cases[] = {{Repeat::kFixedRate, 10},
                                          {Repeat::kFixedDelay, 6}};
  for (const auto& [repeat, ticks] : cases) {
    const auto a = Start(kAnonymous);
    In(a, [&](Puppet& self) { self.StartTimer("tick", 1, 1s, repeat); });
    Occupy(a, 5s);
    system_.AdvanceTime(10s);
    EXPECT_EQ(Await(a.Ask(Get{})), ticks);
  }
}

TEST_F(TimerTest, RestartAndStopCancelAll) {
  const auto a = Start("a");
  const auto b = Start("b");
  for (const auto& actor : {a, b}) {
    In(actor, [](Puppet& self) {
      self.StartTimer("tick", 1, 1s, Repeat::kFixedRate);
      self.SetReceiveTimeout(1s);
      EXPECT_THROW(self.StartTimer("bad", std::make_unique<int>(), 1s,
                                   Repeat::kFixedDelay),
                   std::invalid_argument);
    });
  }
  a.Tell(Throw{});
  b.Stop();
  system_.AdvanceTime(1h);
  EXPECT_THAT(Mail(), IsEmpty());
  EXPECT_EQ(system_.DeadLetters(), 0);
}

void TimeOutAfterTwoSeconds(Puppet& self) { self.SetReceiveTimeout(2s); }

TEST_F(ReceiveTimeoutTest, RepeatsIsResetByMailAndEnds) {
  const auto a = Start("a", {}, {.on_start = TimeOutAfterTwoSeconds});
  system_.AdvanceTime(5s);
  EXPECT_EQ(Mail(), (Lines{"a timeout", "a timeout"}));
  a.Tell(1);
  system_.AdvanceTime(1999ms);
  EXPECT_EQ(Mail(), Lines{"a 1"});
  a.Tell(Identify{});  // It has kKeepsIdle.
  system_.AdvanceTime(1ms);
  EXPECT_EQ(Mail(), Lines{"a timeout"});
  In(a, [](Puppet& self) { self.SetReceiveTimeout(kForever); });
  system_.AdvanceTime(1h);
  EXPECT_THAT(Mail(), IsEmpty());
}

TEST_F(ReceiveTimeoutTest, TimeInAHandlerIsNotIdleTime) {
  Occupy(Start("a", {}, {.on_start = TimeOutAfterTwoSeconds}), 10s);
  system_.AdvanceTime(11999ms);
  EXPECT_THAT(Mail(), IsEmpty());
  system_.AdvanceTime(1ms);
  EXPECT_EQ(Mail(), Lines{"a timeout"});
}

TEST(RealTimerTest, WakesAnIdleSystemAndIsNeverEarly) {
  TestSystem system({}, testkit::Clock::kReal);
  Probe probe(system);
  system.After(1h, [] {});
  for (const Duration delay : {0ms, 1ms, 30ms}) {
    const Instant start = system.Now();
    system.After(delay, [&] { probe.ref().Tell(system.Now() - start); });
    EXPECT_GE(probe.Expect<Duration>(), delay);
  }
}

}  // namespace
}  // namespace troupe
