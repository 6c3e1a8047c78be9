// Metrics, log levels and surveys.
#include "tests/core/puppet.h"
#include "troupe/core/metrics.h"
#include "troupe/core/survey.h"

namespace troupe {
namespace {

class ObservationTest : public PuppetTest {
 protected:
  // -1 if there is no such metric.
  double Value(const std::string& name) {
    system_.RunUntilIdle();
    for (const Metric& metric : system_.metrics().Collect()) {
      if (metric.name == name) return metric.value;
    }
    return -1;
  }
};

TEST_F(ObservationTest, MetricsCountActorsMessagesAndFailures) {
  const double before = Value("troupe_actors");
  const auto a = Start("a");
  Start("b");
  a.Tell(1);
  a.Tell(Throw{});
  EXPECT_EQ(Value("troupe_actors"), before + 2);
  EXPECT_EQ(Value("troupe_messages_total"), 2);
  EXPECT_EQ(Value("troupe_actor_failures_total"), 1);
  EXPECT_EQ(Value("troupe_actor_restarts_total"), 1);
  a.Stop();
  EXPECT_EQ(Value("troupe_actors"), before + 1);
}

TEST_F(ObservationTest, ADeepMailboxShowsForAMinute) {
  const auto a = Start("a");
  for (int i = 0; i < 1000; ++i) a.Tell(i);
  EXPECT_NEAR(Value("troupe_mailbox_peak_messages"), 900, 100);
  EXPECT_NEAR(Value("troupe_mailbox_peak_messages"), 900, 100);
  system_.AdvanceTime(60s);
  EXPECT_EQ(Value("troupe_mailbox_peak_messages"), 0);
}

TEST_F(ObservationTest, ACollectorLastsAsLongAsItsHandle) {
  Metrics::Handle handle = system_.metrics().Add(
      [](MetricWriter& out) { out.Gauge("mine", "Mine.", 7); });
  EXPECT_EQ(Value("mine"), 7);
  handle = nullptr;
  EXPECT_EQ(Value("mine"), -1);
}

TEST_F(ObservationTest, LoggedTextCannotDriveATerminal) {
  system_.log().Write(LogLevel::kError, "a\n", "\x1B \xC2\x9B \xFF \xC3\xA9");
  EXPECT_EQ(system_.Logs(), Lines{"a\\x0a: \\x1b \\xc2\\x9b \\xff \xC3\xA9"});
}

TEST_F(ObservationTest, TheNearestPathSetsTheLogLevel) {
  const Logger& log = system_.log();
  log.SetLevels(LogLevel::kWarning, {{"/user/a", LogLevel::kDebug},
                                     {"/user/a/b", LogLevel::kError},
                                     {"cluster", LogLevel::kInfo}});
  for (const char* source : {"/user/a", "/user/a/c/d", "/user/ab",
                             "/user/a/b/c", "cluster", "remote", "/", ""}) {
    log.Write(LogLevel::kInfo, source, "x");
  }
  EXPECT_EQ(system_.Logs(),
            (Lines{"/user/a: x", "/user/a/c/d: x", "cluster: x"}));
}

TEST_F(ObservationTest, ASurveyCountsAllAndKeepsTheBusiest) {
  const auto top = Start("top");
  std::vector<AnyRef> children;
  for (int i = 0; i < 600; ++i)
    children.push_back(StartUnder(top, "c" + std::to_string(i)));
  const AnyRef hidden = StartUnder(children[300], "hidden");
  for (const auto& [actor, mail] :
       {std::pair(hidden, 9), {children[0], 5}, {children[599], 2}}) {
    Occupy(actor, 1h);
    for (int i = 0; i < mail; ++i) actor.Tell(i);
  }
  system_.RunUntilIdle();

  const ActorSurvey survey = SurveyActors(top, /*levels=*/1, /*limit=*/2);
  EXPECT_EQ(survey.top.children, 600);
  EXPECT_EQ(survey.top.total_actors, 602);
  EXPECT_EQ(survey.top.total_mailbox, 16);
  ASSERT_EQ(survey.top.busiest.size(), 2);
  EXPECT_EQ(survey.top.busiest[0].actor, children[300]);
  EXPECT_THAT(survey.top.busiest[0].busiest, IsEmpty());
  EXPECT_EQ(survey.top.busiest[1].actor, children[0]);
  ASSERT_EQ(survey.deepest.size(), 2);
  EXPECT_EQ(survey.deepest[0].actor, hidden);
  EXPECT_EQ(survey.deepest[0].mailbox, 9);
  EXPECT_EQ(survey.deepest[0].state, ActorSummary::State::kBusy);
}

TEST_F(ObservationTest, MailThatCameBeforeAnAwaitIsSeen) {
  const auto actor = Start("a");
  actor.Tell(DoAsync{[](Puppet& self) -> Task<> { co_await self.Sleep(1h); }});
  actor.Tell(1);
  system_.RunUntilIdle();
  EXPECT_EQ(SurveyActors(actor, 1, 1).top.mailbox, 1);
}

// For the sanitizers.
TEST(Survey, RunsWhileActorsComeAndGo) {
  TestSystem system({}, testkit::Clock::kReal);
  const AnyRef user = system.Resolve("/user").value();
  const AnyRef lasting = system.Spawn<Puppet>();
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 300; ++i) system.Spawn<Puppet>().Tell(PoisonPill{});
    EXPECT_GE(SurveyActors(user, 2, 3).top.total_actors, 2);
    EXPECT_FALSE(system.metrics().Collect().empty());
  }
}

}  // namespace
}  // namespace troupe
