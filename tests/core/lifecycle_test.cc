// Start, restart and stop; supervision; death watch.
#include "tests/core/puppet.h"

namespace troupe {
namespace {

using LifecycleTest = PuppetTest;
using SupervisionTest = PuppetTest;
using WatchTest = PuppetTest;

void FailToStart(Puppet&) { throw std::runtime_error("no database"); }

class EarlyWorker : public Actor {
 public:
  EarlyWorker(Lines* log, bool throws) : log_(log) {
    log_->push_back(
        RunBlocking([] { return std::string("awaited"); }).Wait().value());
    RunTask(Note());
    RunBlocking([this] {
      log_->push_back("blocking");
    }).Then([log](const absl::StatusOr<Done>& result) {
      if (!result.ok()) log->push_back(TextOf(result.status()));
    });
    if (throws) throw std::runtime_error("no database");
    log_->push_back("made");
  }

 private:
  Task<> Note() {
    log_->push_back("task");
    co_return;
  }

  Lines* const log_;
};

TEST_F(LifecycleTest, AConstructorsWorkRunsOnlyIfItReturns) {
  system_.Spawn<EarlyWorker>("good", &mail_, false);
  EXPECT_EQ(Mail(), (Lines{"awaited", "made", "task", "blocking"}));
  system_.Spawn<EarlyWorker>("bad", &mail_, true);
  EXPECT_THAT(Mail(), ::testing::ElementsAre("awaited",
                                             HasSubstr("constructor threw")));
}

TEST_F(LifecycleTest, ChildrenStopFirstAndQueuedMailBecomesDeadLetters) {
  const auto a = Start("a");
  StartUnder(a, "b");
  EXPECT_EQ(Hooks(), (Lines{"a new", "a start", "b new", "b start"}));
  a.Tell(Do{[](Puppet& self) {
    self.Stop();
    self.Note("finishes");
  }});
  a.Tell(1);
  EXPECT_EQ(Hooks(), (Lines{"b stop", "b delete", "a stop", "a delete"}));
  EXPECT_EQ(Mail(), Lines{"a finishes"});
  EXPECT_EQ(system_.DeadLetters(DeadLetterReason::kStopped), 1);
}

TEST_F(LifecycleTest, RestartWaitsForChildrenAndKeepsTheMailbox) {
  const auto a = Start("a");
  StartUnder(a, "b");
  Hooks();
  a.Tell(Throw{});
  a.Tell(1);
  EXPECT_EQ(Hooks(),
            (Lines{"a pre-restart boom", "a stop", "a delete", "b stop",
                   "b delete", "a new", "a post-restart", "a start"}));
  EXPECT_EQ(Mail(), Lines{"a 1"});
}

TEST_F(LifecycleTest, ChildrenThatSurviveARestartAreRestarted) {
  const auto a = Start("a", {}, {.keep_children = true});
  StartUnder(a, "b");
  Hooks();
  a.Tell(Throw{});
  EXPECT_EQ(Hooks(),
            (Lines{"a pre-restart boom", "a delete", "a new", "a post-restart",
                   "a start", "b pre-restart boom", "b stop", "b delete",
                   "b new", "b post-restart", "b start"}));
}

TEST_F(LifecycleTest, StopOvertakesMailAndPoisonPillDoesNot) {
  const auto a = Start("a");
  const auto b = Start("b");
  a.Tell(1);
  b.Tell(1);
  a.Stop();
  b.Tell(PoisonPill{});
  b.Tell(2);
  EXPECT_EQ(Mail(), Lines{"b 1"});
  EXPECT_EQ(system_.DeadLetters(), 2);
}

TEST_F(LifecycleTest, GracefulStopReportsWhetherItDrained) {
  const auto a = Start("a");
  Occupy(a, 3s);
  a.Tell(1);
  EXPECT_THAT(TextOf(AwaitError(a.StopGracefully(2s))),
              HasSubstr("/user/a has not stopped within 2s"));
  Await(a.StopGracefully(2s));
  EXPECT_EQ(mail_, Lines{"a 1"});
  EXPECT_THAT(hooks_, Contains("a stop"));
  Await(a.StopGracefully());
}

TEST_F(LifecycleTest, HookThatThrowsIsLoggedAndTheActorStillEnds) {
  const auto a = Start("a", {}, {.on_stop = [](Puppet&) { throw 1; }});
  a.Tell(Throw{});
  EXPECT_EQ(Await(a.Ask(Get{})), 0);
  Await(a.StopGracefully());
  EXPECT_THAT(system_.Logs(), Contains(HasSubstr("/user/a: PreRestart threw")));
  EXPECT_THAT(system_.Logs(), Contains(HasSubstr("/user/a: PostStop threw")));
}

class Link : public Actor {
 public:
  Link(int below, AnyRef* leaf) {
    if (below == 0) *leaf = Self();
    if (below > 0) Spawn<Link>(kAnonymous, below - 1, leaf);
  }
};

TEST_F(LifecycleTest, AVeryLongLineOfActorsStopsAndIsFreed) {
  AnyRef leaf;
  const AnyRef top = system_.Spawn<Link>("top", 200'000, &leaf);
  system_.RunUntilIdle();
  Await(top.StopGracefully());
  EXPECT_TRUE(leaf.recipient()->Finished());
  leaf = {};
}

TEST_F(SupervisionTest, ResumeKeepsStateRestartLosesItAndStopIsFinal) {
  const std::pair<Directive, int> cases[] = {{Directive::kResume, 3},
                                             {Directive::kRestart, 2},
                                             {Directive::kStop, -1}};
  for (const auto& [directive, sum] : cases) {
    const auto parent = Start(kAnonymous);
    In(parent, [&](Puppet& self) { self.SetSupervision(Always(directive)); });
    const auto child = StartUnder(parent, "child");
    child.Tell(1);
    child.Tell(Throw{});
    child.Tell(2);
    EXPECT_EQ(child.Ask(Get{}).Wait().value_or(-1), sum);
  }
}

TEST_F(SupervisionTest, EscalationFailsTheParentWithTheSameCause) {
  const ActorOptions escalate = {.supervision = Always(Directive::kEscalate)};
  const auto child = StartUnder(Start("a"), "child", escalate);
  child.Tell(Throw{});
  EXPECT_THAT(Hooks(), Contains("a pre-restart boom"));
  probe_.ExpectTerminated(child);

  const auto resumed = StartUnder(
      Start("b", {.supervision = Always(Directive::kResume)}), "c", escalate);
  resumed.Tell(1);
  resumed.Tell(Throw{});
  EXPECT_EQ(Await(resumed.Ask(Get{})), 1);

  const auto top = Start("top", escalate);
  top.Tell(Throw{});
  probe_.ExpectTerminated(top);
}

TEST_F(SupervisionTest, DeciderThatThrowsEscalates) {
  const auto decide = [](const std::exception&) -> Directive { throw 1; };
  StartUnder(Start("a"), "b", {.supervision = {{.decide = decide}}})
      .Tell(Throw{});
  EXPECT_THAT(Hooks(), Contains("a pre-restart boom"));
}

template <size_t alignment>
class alignas(alignment) Stillborn : public Actor {
 public:
  explicit Stillborn(AnyRef* child) {
    *child = Spawn<Puppet>();
    throw std::runtime_error("no database");
  }
};

TEST_F(SupervisionTest, ConstructorThatThrowsLeavesNothingBehind) {
  AnyRef first;
  AnyRef second;
  probe_.ExpectTerminated(system_.Spawn<Stillborn<8>>("a", &first));
  probe_.ExpectTerminated(system_.Spawn<Stillborn<64>>("b", &second));
  EXPECT_TRUE(first.recipient()->Finished() && second.recipient()->Finished());
}

class Mourner : public Actor {
 public:
  explicit Mourner(const AnyRef& actor) { Watch(actor); }
};

TEST_F(SupervisionTest, StartErrorKillAndDeathPactStopByDefault) {
  const auto a = Start("a", {}, {.on_start = FailToStart});
  EXPECT_EQ(Hooks(), (Lines{"a new", "a start", "a delete"}));
  const auto b = Start("b");
  const auto mourner = system_.Spawn<Mourner>("mourner", b);
  b.Tell(Kill{});
  for (const AnyRef& actor : std::vector<AnyRef>{a, b, mourner})
    probe_.ExpectTerminated(actor);
  EXPECT_THAT(system_.Logs(), Contains(HasSubstr("start: no database")));
}

TEST_F(SupervisionTest, AllForOneRestartsAndStopsSiblings) {
  const auto parent = Start("p");
  In(parent, [](Puppet& self) {
    self.SetSupervision({.all_for_one = true, .max_restarts = 1});
  });
  const auto a = StartUnder(parent, "a");
  const auto b = StartUnder(parent, "b");
  b.Tell(5);
  Await(StartUnder(parent, "c").StopGracefully());
  EXPECT_EQ(Await(b.Ask(Get{})), 5);
  a.Tell(Throw{});
  EXPECT_THAT(Hooks(), Contains("b pre-restart boom"));
  a.Tell(Throw{});
  probe_.ExpectTerminated(a);
  probe_.ExpectTerminated(b);
}

TEST_F(SupervisionTest, LimitCountsWithinItsWindow) {
  const struct {
    Supervision supervision;
    std::vector<Duration> gaps;  // Before each failure. The last one stops it.
  } cases[] = {
      {{.max_restarts = 0}, {0s}},
      {{.max_restarts = 2}, {0s, 1h, 1h}},
      {{.max_restarts = 2, .within = 10s}, {5s, 4s, 5s}},
      {{.max_restarts = 2, .within = 10s}, {0s, 6s, 6s, 1s, 1s}},
  };
  for (const auto& [supervision, gaps] : cases) {
    const auto a = Start(kAnonymous, {.supervision = supervision});
    for (const Duration gap : gaps) {
      system_.AdvanceTime(gap);
      EXPECT_TRUE(a.Tell(Throw{}));
    }
    probe_.ExpectTerminated(a);
  }
}

class BackoffTest : public PuppetTest {
 protected:
  // How long the actor is away after this message.
  template <class M>
  Duration Absence(const Ref<Puppet>& actor, M message) {
    const Instant start = system_.Now();
    actor.Tell(std::move(message));
    Await(actor.Ask(Get{}, 1h));
    return system_.Now() - start;
  }

  const Supervision backoff_ = {
      .backoff = {{.min = 1s, .max = 5s, .jitter = 0}}};
};

TEST_F(BackoffTest, DoublesUpToItsMaximumAndResetsAfterALongLife) {
  const auto a = Start("a", {.supervision = backoff_});
  for (const Duration wait : {1s, 2s, 4s, 5s, 5s})
    EXPECT_EQ(Absence(a, Throw{}), wait);
  system_.AdvanceTime(1s);
  EXPECT_EQ(Absence(a, Throw{}), 1s);
  In(a, [](Puppet& self) { self.Stop(); });
  probe_.ExpectTerminated(a);
}

TEST_F(BackoffTest, JitterStaysInItsRange) {
  const auto a = Start(
      "a",
      {.supervision = {{.backoff = {{.min = 1s, .max = 1s, .jitter = 0.5}}}}});
  std::vector<Duration> waits;
  for (int i = 0; i < 30; ++i) waits.push_back(Absence(a, Throw{}));
  const auto [shortest, longest] = std::ranges::minmax(waits);
  EXPECT_GE(shortest, 1s);
  EXPECT_LE(longest, 1500ms);
  EXPECT_LT(shortest, longest);
}

TEST_F(BackoffTest, OnStopRestartsUntilStoppedFromOutside) {
  const auto a = Start("a", {.supervision = backoff_, .restart_on_stop = true});
  for (const Duration wait : {1s, 2s})
    EXPECT_EQ(Absence(a, Do{[](Puppet& self) { self.Stop(); }}), wait);
  Await(a.StopGracefully());
}

TEST_F(BackoffTest, RetriesAStartAndCanBeStoppedWhileItWaits) {
  const auto a =
      Start("a", {.supervision = backoff_}, {.on_start = FailToStart});
  system_.AdvanceTime(3s);
  EXPECT_EQ(std::ranges::count(Hooks(), "a new"), 3);
  a.Stop();
  probe_.ExpectTerminated(a, 0s);
}

TEST_F(WatchTest, OneNoticeBehindTheMailAndNoneForARestart) {
  const auto a = Start("a");
  const auto b = Start("b");
  In(a, [&](Puppet& self) {
    for (const AnyRef& actor : {AnyRef(b), AnyRef(b), self.Self()})
      self.Watch(actor);
  });
  b.Tell(Throw{});
  EXPECT_THAT(Mail(), IsEmpty());
  Occupy(a, 1s);
  a.Tell(1);
  b.Stop();
  system_.AdvanceTime(1s);
  EXPECT_EQ(Mail(), (Lines{"a 1", "a lost /user/b"}));
  In(a, [&](Puppet& self) { self.WatchWith(b, 7); });
  EXPECT_EQ(Mail(), Lines{"a 7"});
}

TEST_F(WatchTest, UnwatchSuppressesAQueuedNotice) {
  const auto b = Start("b");
  Await(b.StopGracefully());
  In(Start("a"), [&](Puppet& self) {
    self.Watch(b);
    self.Unwatch(b);
  });
  EXPECT_THAT(Mail(), IsEmpty());
}

TEST_F(WatchTest, OutlastsTheWatchersRestartButForItsChildren) {
  const auto a = Start("a");
  const auto b = Start("b");
  const auto child = StartUnder(a, "child");
  In(a, [&](Puppet& self) {
    self.Watch(b);
    self.Watch(child);
  });
  a.Tell(Throw{});
  EXPECT_THAT(Mail(), IsEmpty());
  b.Stop();
  EXPECT_EQ(Mail(), Lines{"a lost /user/b"});
}

}  // namespace
}  // namespace troupe
