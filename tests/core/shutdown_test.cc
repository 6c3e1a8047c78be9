#include <latch>

#include "tests/core/puppet.h"

namespace troupe {
namespace {

class ShutdownTest : public PuppetTest {
 protected:
  void AddNote(const char* phase, const char* name, absl::Status result = {}) {
    ASSERT_TRUE(plan_
                    .AddTask(phase, name,
                             [=, this] {
                               mail_.push_back(name);
                               return result;
                             })
                    .ok());
  }
  void AddWait(const char* phase, const char* name, Duration duration) {
    const auto sleeper = Start(name);
    Occupy(sleeper, duration);
    ASSERT_TRUE(plan_.AddStop(phase, sleeper).ok());
  }

  CoordinatedShutdown& plan_ = system_.coordinated_shutdown();
};

TEST_F(ShutdownTest, RunsPhasesInOrderOnceAndThenStopsTheActors) {
  Start("a", {}, {.on_stop = [](Puppet& self) { self.Note("stopped"); }});
  AddNote(phase::kTerminate, "last");
  AddNote(phase::kClusterLeave, "leave");
  AddNote(phase::kBeforeServiceUnbind, "first");
  ASSERT_TRUE(plan_
                  .DefinePhase("flush", {.after = {phase::kServiceStop},
                                         .before = {phase::kClusterLeave}})
                  .ok());
  AddNote("flush", "flush");
  auto done = plan_.WhenDone();
  In(Start("b"), [&](Puppet&) { static_cast<void>(plan_.Run()); });
  Await(std::move(done));
  Await(plan_.Run());
  EXPECT_TRUE(system_.Shutdown().ok());
  EXPECT_EQ(mail_, (Lines{"first", "flush", "leave", "last", "a stopped"}));
  EXPECT_TRUE(absl::IsFailedPrecondition(plan_.AddStop("flush", AnyRef())));
}

TEST_F(ShutdownTest, GoesOnAfterFailureAndOverrunAndNamesThem) {
  AddWait(phase::kServiceStop, "slow", 1h);
  AddWait(phase::kServiceStop, "slower", 2h);
  AddNote(phase::kClusterLeave, "bad", absl::InternalError("no disk"));
  ASSERT_TRUE(plan_
                  .AddTask(phase::kClusterExiting, "wild",
                           []() -> absl::Status { throw 1; })
                  .ok());
  AddNote(phase::kTerminate, "last");
  const std::string error = TextOf(system_.Shutdown());
  EXPECT_THAT(error, HasSubstr("task 'stop /user/slow' of service-stop: not "
                               "done after 5s"));
  EXPECT_THAT(error, HasSubstr("task 'bad' of cluster-leave: no disk"));
  EXPECT_THAT(error, HasSubstr("task 'wild' of cluster-exiting"));
  EXPECT_EQ(mail_, (Lines{"bad", "last"}));
  EXPECT_EQ(system_.Now(), Instant(5s));
}

TEST_F(ShutdownTest, APhaseThatDoesNotRecoverEndsTheRun) {
  const auto a = Start("a");
  ASSERT_TRUE(plan_.DefinePhase(phase::kServiceStop, {.recover = false}).ok());
  AddNote(phase::kServiceStop, "bad", absl::InternalError("no disk"));
  AddNote(phase::kTerminate, "last");
  EXPECT_THAT(TextOf(system_.Shutdown()),
              HasSubstr("the phases after service-stop were skipped"));
  EXPECT_EQ(Await(a.Ask(Get{})), 0);
  EXPECT_TRUE(system_.Shutdown().ok());
  EXPECT_EQ(mail_, Lines{"bad"});
}

TEST_F(ShutdownTest, KeepsToAnOverallLimit) {
  AddWait(phase::kServiceStop, "slow", 1h);
  AddNote(phase::kTerminate, "last");
  EXPECT_THAT(TextOf(AwaitError(plan_.Run(2s))),
              HasSubstr("'last' of actor-system-terminate: no time was left"));
  EXPECT_EQ(system_.Now(), Instant(2s));
}

TEST_F(ShutdownTest, RefusesCyclesAndUnknownPhases) {
  EXPECT_THAT(TextOf(plan_.DefinePhase("x", {.after = {phase::kClusterLeave},
                                             .before = {phase::kServiceStop}})),
              HasSubstr("cycle"));
  EXPECT_TRUE(absl::IsNotFound(plan_.DefinePhase("y", {.after = {"x"}})));
  EXPECT_THAT(TextOf(plan_.AddStop("x", AnyRef())),
              HasSubstr("there are: before-service-unbind, service-unbind"));
}

TEST(ShutdownOnThreadsTest, TasksOfAPhaseRunAtOnce) {
  std::latch all(4);
  TestSystem system({}, testkit::Clock::kReal);
  CoordinatedShutdown& plan = system.coordinated_shutdown();
  ASSERT_TRUE(plan.DefinePhase("meet", {.timeout = kForever}).ok());
  for (int i = 0; i < 4; ++i) {
    ASSERT_TRUE(plan.AddTask("meet", "wait",
                             [&] {
                               all.arrive_and_wait();
                               return absl::OkStatus();
                             })
                    .ok());
  }
  EXPECT_TRUE(system.Shutdown(kForever).ok());
  EXPECT_TRUE(all.try_wait());
}

TEST(ShutdownOnThreadsTest, NamesTheActorThatHoldsItUp) {
  std::latch entered(1);
  std::latch release(1);
  TestSystem system({}, testkit::Clock::kReal);
  const Script block = {.on_start = [&](Puppet&) {
    entered.count_down();
    release.wait();
  }};
  system.Spawn<Puppet>("parent", Script{.on_start = [&](Puppet& self) {
                         self.Spawn<Puppet>("stuck", block);
                       }});
  entered.wait();
  const absl::Status status = system.Shutdown(20ms);
  release.count_down();
  EXPECT_TRUE(absl::IsDeadlineExceeded(status));
  EXPECT_THAT(TextOf(status), HasSubstr("waiting for /user/parent/stuck"));
  EXPECT_TRUE(system.Shutdown(kForever).ok());
}

TEST_F(ShutdownTest, EndsAsksAndTimersAndRefusesSpawns) {
  auto unanswered = probe_.ref().Ask(1, 1h);
  bool rang = false;
  system_.After(1h, [&] { rang = true; });
  system_.RunUntilIdle();
  ASSERT_TRUE(system_.Shutdown().ok());
  EXPECT_EQ(OutcomeOf(AwaitError(std::move(unanswered))), Outcome::kUnknown);
  EXPECT_FALSE(rang);
  EXPECT_FALSE(Start("late").Tell(1));
}

}  // namespace
}  // namespace troupe
