#include <map>
#include <memory>
#include <set>

#include "tests/core/puppet.h"

namespace troupe {
namespace {

struct WhoAreYou {
  std::string HashKey() const { return key; }

  std::string key;
};

class Named : public Actor {
 public:
  using Accepts = Messages<WhoAreYou, int>;
  std::string On(const WhoAreYou&) { return Self().Path(); }
  std::string On(int) { return Self().Path(); }
};

class RouterTest : public PuppetTest {
 protected:
  Ref<Puppet> Pool(Routing strategy, int size, ActorOptions options = {}) {
    options.router = {.strategy = strategy, .pool = size};
    return Start("r", std::move(options));
  }
  AnyRef Group(RouterOptions options) {
    return system_.Spawn(Props::Group(std::move(options)), "group");
  }
  AnyRef At(std::string_view path) { return *system_.Resolve(path); }
  Lines RouteesOf(const AnyRef& router) {
    return PathsOf(Await(router.Ask<Routees>(GetRoutees{})).routees);
  }
  static void Send(const AnyRef& router, int first, int last) {
    for (int n = first; n <= last; ++n) router.Tell(n);
  }
};

TEST_F(RouterTest, RoundRobinTakesTurnsAndBroadcastTakesNone) {
  const auto pool = Pool(Routing::kRoundRobin, 2);
  Send(pool, 1, 3);
  pool.Tell(Broadcast{0});
  pool.Tell(4);
  EXPECT_EQ(Mail(), (Lines{"$a 1", "$a 3", "$a 0", "$b 2", "$b 0", "$b 4"}));
}

TEST_F(RouterTest, IsAnActorLikeAnyOther) {
  const auto parent = Start("parent");
  const auto pool = StartUnder(parent, "r", {.router = {{.pool = 2}}});
  EXPECT_EQ(At("/user/parent/r"), pool);
  In(parent, [&](Puppet& self) { EXPECT_EQ(self.Child("r"), pool); });
  EXPECT_EQ(Await(pool.Ask(Identify{})).actor, pool);
  EXPECT_EQ(Await(pool.Ask(Get{})), 0);
  const AnyRef routee = At("/user/parent/r/$b");
  pool.Stop();
  probe_.ExpectTerminated(pool);
  probe_.ExpectTerminated(routee);
  EXPECT_FALSE(pool.Tell(1));
}

TEST_F(RouterTest, KeepsTheSender) {
  probe_.Send(Pool(Routing::kRoundRobin, 2), Get{});
  EXPECT_EQ(probe_.Expect<int>(), 0);
  EXPECT_EQ(probe_.sender().Path(), "/user/r/$a");
}

TEST_F(RouterTest, RandomReachesEveryRouteeAndLosesNothing) {
  Send(Pool(Routing::kRandom, 3), 1, 300);
  std::set<std::string> reached;
  const Lines mail = Mail();
  for (const std::string& line : mail) reached.insert(line.substr(0, 2));
  EXPECT_EQ(mail.size(), 300);
  EXPECT_EQ(reached.size(), 3);
}

TEST_F(RouterTest, BroadcastCopiesToAllAndAnAskGetsOneReply) {
  const auto pool = Pool(Routing::kBroadcast, 2);
  pool.Tell(7);
  EXPECT_EQ(Mail(), (Lines{"$a 7", "$b 7"}));
  EXPECT_EQ(Await(pool.Ask(Get{})), 7);
  system_.RunUntilIdle();
  EXPECT_EQ(system_.DeadLetters(), 0);
  EXPECT_FALSE(AnyRef(pool).Tell(std::make_unique<int>(1)));
  EXPECT_EQ(system_.DeadLetters(DeadLetterReason::kInvalid), 1);
}

TEST_F(RouterTest, SmallestMailboxPrefersIdleThenShortestAndAvoidsTheFailed) {
  const auto pool = Pool(Routing::kSmallestMailbox, 3,
                         {.supervision = {{.backoff = {{.min = 9s}}}}});
  Occupy(At("/user/r/$a"), 1s);
  At("/user/r/$b").Tell(Throw{});
  for (int n : {1, 2}) {
    system_.RunUntilIdle();
    pool.Tell(n);
  }
  EXPECT_EQ(Mail(), (Lines{"$c 1", "$c 2"}));

  Occupy(At("/user/r/$c"), 2s);
  Send(At("/user/r/$c"), 10, 12);
  system_.RunUntilIdle();
  Send(pool, 3, 5);
  system_.AdvanceTime(1s);
  EXPECT_EQ(Mail(), (Lines{"$a 3", "$a 4", "$a 5"}));
}

TEST_F(RouterTest, BalancingLeavesNothingBehindABusyRoutee) {
  const auto pool = Pool(Routing::kBalancing, 2);
  system_.RunUntilIdle();
  Occupy(pool, 1s);
  Send(pool, 1, 3);
  EXPECT_EQ(Mail(), (Lines{"$b 1", "$b 2", "$b 3"}));
}

TEST_F(RouterTest, BalancingPassesOverARouteeThatGotMailOfItsOwn) {
  const auto pool = Pool(Routing::kBalancing, 2);
  system_.RunUntilIdle();
  Occupy(At("/user/r/$a"), 1s);
  system_.RunUntilIdle();
  pool.Tell(1);
  EXPECT_EQ(Mail(), Lines{"$b 1"});
}

TEST_F(RouterTest, BalancingSharesOneBoundedPriorityMailbox) {
  const auto pool =
      Pool(Routing::kBalancing, 1,
           {.mailbox = {.capacity = 3, .priority = [](const Message& message) {
                          return *message.As<int>() / 10;
                        }}});
  for (int n : {21, 12, 11}) EXPECT_TRUE(pool.Tell(n));
  EXPECT_FALSE(pool.Tell(1));
  EXPECT_EQ(Mail(), (Lines{"$a 12", "$a 11", "$a 21"}));
}

TEST_F(RouterTest, BalancingSurvivesFailureAndReportsWhatAStopLeaves) {
  const auto pool = Pool(Routing::kBalancing, 1);
  pool.Tell(Throw{});
  pool.Tell(1);
  Occupy(pool, 1s);
  pool.Tell(2);
  EXPECT_EQ(Mail(), Lines{"$a 1"});
  pool.Stop();
  probe_.ExpectTerminated(pool);
  EXPECT_EQ(system_.DeadLetters(DeadLetterReason::kStopped), 1);
}

TEST_F(RouterTest, ConsistentHashMovesOnlyTheKeysOfARemovedRoutee) {
  const auto pool = system_.Spawn<Named>(
      {.router = {{.strategy = Routing::kConsistentHash, .pool = 4}}}, "r");
  std::map<std::string, std::string> homes;
  std::map<std::string, int> shares;
  for (int i = 0; i < 400; ++i) {
    const std::string key = std::to_string(i);
    ++shares[homes[key] = Await(pool.Ask(WhoAreYou{key}))];
    EXPECT_EQ(Await(pool.Ask(Keyed{key, WhoAreYou{"other"}})), homes[key]);
  }
  for (const auto& [routee, share] : shares) EXPECT_NEAR(share, 100, 40);
  Await(pool.Ask(RemoveRoutee{At("/user/r/$b")}));
  for (const auto& [key, home] : homes)
    EXPECT_EQ(Await(pool.Ask(WhoAreYou{key})) == home, home != "/user/r/$b");
}

TEST_F(RouterTest, ConsistentHashTriesItsFunctionFirstAndRefusesWithNoKey) {
  const auto key_of = [](const Message& message) -> std::optional<std::string> {
    const int* n = message.As<int>();
    if (n != nullptr && *n < 0) throw std::runtime_error("negative");
    if (n != nullptr) return std::nullopt;
    return "same";
  };
  const auto pool =
      system_.Spawn<Named>({.router = {{.strategy = Routing::kConsistentHash,
                                        .pool = 8,
                                        .hash_key = key_of}}});
  std::set<std::string> homes;
  for (int i = 0; i < 20; ++i)
    homes.insert(Await(pool.Ask(WhoAreYou{std::to_string(i)})));
  EXPECT_EQ(homes.size(), 1);
  EXPECT_THAT(TextOf(AwaitError(pool.Ask(1))), HasSubstr("it has no key"));
  EXPECT_THAT(TextOf(AwaitError(pool.Ask(-1))), HasSubstr("threw: negative"));
}

TEST_F(RouterTest, ScatterGatherGivesTheFirstReplyOnly) {
  Probe a(system_);
  Probe b(system_);
  const AnyRef group =
      Group({.strategy = Routing::kScatterGather,
             .paths = {a.ref().Path(), "/user/missing", b.ref().Path()}});
  probe_.Send(group, 1);
  a.Expect<int>();
  b.Expect<int>();
  b.Reply("from b");
  a.Reply("from a");
  EXPECT_EQ(probe_.Expect<std::string>(), "from b");
  probe_.ExpectNothing(10s);
}

TEST_F(RouterTest, ScatterGatherFailsAfterItsLimitWithTheRightOutcome) {
  const AnyRef group = Group({.strategy = Routing::kScatterGather,
                              .paths = {probe_.ref().Path(), "/user/missing"},
                              .within = 2s});
  EXPECT_EQ(OutcomeOf(AwaitError(group.Ask(1))), Outcome::kUnknown);
  EXPECT_EQ(system_.Now(), Instant(2s));
  Await(group.Ask(RemoveRoutee{probe_.ref()}));
  EXPECT_EQ(OutcomeOf(AwaitError(group.Ask(1))), Outcome::kNotDelivered);
  EXPECT_EQ(system_.Now(), Instant(2s));
}

TEST_F(RouterTest, TailChoppingAsksOneMoreEachIntervalUntilOneReplies) {
  const auto pool = Pool(Routing::kTailChopping, 4);
  auto reply = pool.Ask(DoAsync{[](Puppet& self) -> Task<> {
    self.Note("asked");
    co_await self.Sleep(25ms);
  }});
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(Mail().size(), 1);
    system_.AdvanceTime(10ms);
  }
  EXPECT_TRUE(reply.Ready());
  system_.AdvanceTime(1s);
  EXPECT_THAT(Mail(), IsEmpty());
}

TEST_F(RouterTest, TailChoppingEndsAtItsLimit) {
  const auto pool = Start("r", {.router = {{.strategy = Routing::kTailChopping,
                                            .pool = 9,
                                            .within = 30ms}}});
  probe_.Send(pool, DoAsync{[](Puppet& self) -> Task<> {
                self.Note("asked");
                co_await self.Sleep(1s);
              }});
  EXPECT_TRUE(absl::IsDeadlineExceeded(probe_.Expect<Failure>().status));
  EXPECT_EQ(system_.Now(), Instant(30ms));
  EXPECT_EQ(Mail().size(), 3);
}

TEST_F(RouterTest, GroupFollowsItsPathsAndNeverStopsThem) {
  const AnyRef group = Group({.paths = {"/user/a"}});
  EXPECT_FALSE(group.Tell(1));
  for (int n : {2, 3}) {
    const auto a = Start("a");
    group.Tell(n);
    system_.RunUntilIdle();
    group.Tell(n);
    Await(a.StopGracefully());
  }
  EXPECT_EQ(Mail(), (Lines{"a 2", "a 2", "a 3", "a 3"}));
  const auto a = Start("a");
  Await(group.StopGracefully());
  EXPECT_EQ(Await(a.Ask(Get{})), 0);
}

TEST_F(RouterTest, GroupThatHoldsItselfRefuses) {
  EXPECT_THAT(TextOf(AwaitError(Group({.paths = {"/user/group"}}).Ask(1))),
              HasSubstr("is one its own routee?"));
}

TEST_F(RouterTest, EmptyGroupTakesRouteesAndDropsThoseThatStop) {
  const AnyRef group = Group({});
  EXPECT_THAT(TextOf(AwaitError(group.Ask(1))), HasSubstr("has no routees"));
  const auto a = Start("a");
  const auto b = Start("b");
  for (const AnyRef& routee : {a, b, a}) group.Tell(AddRoutee{routee});
  EXPECT_EQ(RouteesOf(group), (Lines{"/user/a", "/user/b"}));
  Await(a.StopGracefully());
  system_.RunUntilIdle();
  EXPECT_EQ(RouteesOf(group), Lines{"/user/b"});
  group.Tell(RemoveRoutee{b});
  EXPECT_THAT(RouteesOf(group), IsEmpty());
  EXPECT_EQ(Await(b.Ask(Get{})), 0);
  EXPECT_TRUE(absl::IsInvalidArgument(AwaitError(group.Ask(AddRoutee{}))));
  EXPECT_TRUE(
      absl::IsFailedPrecondition(AwaitError(group.Ask(AdjustPoolSize{1}))));
}

TEST_F(RouterTest, ThousandsOfAdditionsDoNotEachRebuildTheRing) {
  const AnyRef group = Group({.strategy = Routing::kConsistentHash});
  for (int i = 0; i < 2000; ++i) group.Tell(AddRoutee{Start(kAnonymous)});
  system_.RunUntilIdle();
  group.Tell(Broadcast{1});
  EXPECT_EQ(Mail().size(), 2000);
}

TEST_F(RouterTest, AdjustsItsSizeAndARemovedRouteeFinishesItsMail) {
  const auto pool = Pool(Routing::kRoundRobin, 1);
  Await(pool.Ask(AdjustPoolSize{2}));
  const AnyRef newest = At("/user/r/$c");
  Occupy(newest, 1s);
  newest.Tell(1);
  pool.Tell(AdjustPoolSize{-1});
  EXPECT_EQ(RouteesOf(pool), (Lines{"/user/r/$a", "/user/r/$b"}));
  probe_.ExpectTerminated(newest);
  EXPECT_EQ(Mail(), Lines{"$c 1"});
  EXPECT_TRUE(
      absl::IsOutOfRange(AwaitError(pool.Ask(AdjustPoolSize{kMostRoutees}))));
}

TEST_F(RouterTest, FailedRouteeRestartsAloneAndADeadOneIsNotReplaced) {
  const auto pool = Pool(Routing::kRoundRobin, 2);
  pool.Tell(Broadcast{5});
  At("/user/r/$a").Tell(Throw{});
  EXPECT_EQ(Await(pool.Ask(Get{})), 0);
  EXPECT_EQ(Await(pool.Ask(Get{})), 5);
  At("/user/r/$a").Stop();
  system_.RunUntilIdle();
  EXPECT_EQ(RouteesOf(pool), Lines{"/user/r/$b"});
  At("/user/r/$b").Stop();
  probe_.ExpectTerminated(pool);
}

TEST_F(RouterTest, EscalationRestartsEveryRouteeAndTheRouterGoesOnWatching) {
  const auto pool = Pool(Routing::kRoundRobin, 2,
                         {.supervision = Always(Directive::kEscalate)});
  pool.Tell(Broadcast{5});
  pool.Tell(Throw{});
  EXPECT_THAT(Hooks(), Contains("$b post-restart"));
  EXPECT_EQ(Await(pool.Ask(Get{})) + Await(pool.Ask(Get{})), 0);
  pool.Tell(Broadcast{PoisonPill{}});
  probe_.ExpectTerminated(pool);
}

TEST_F(RouterTest, GracefulStopDrainsTheRoutees) {
  for (const Routing strategy : {Routing::kRoundRobin, Routing::kBalancing}) {
    const auto pool = Pool(strategy, 2);
    Occupy(pool, 1s);
    Occupy(pool, 1s);
    Send(pool, 1, 4);
    auto stopped = pool.StopGracefully();
    EXPECT_FALSE(pool.Tell(5));
    Await(std::move(stopped));
    EXPECT_EQ(Mail().size(), 4);
  }
}

TEST_F(RouterTest, BroadcastPillDrainsABalancingPool) {
  const auto pool = Pool(Routing::kBalancing, 2);
  Send(pool, 1, 500);
  pool.Tell(Broadcast{PoisonPill{}});
  probe_.ExpectTerminated(pool);
  EXPECT_EQ(Mail().size(), 500);
}

TEST_F(RouterTest, StopInTheMiddleOfARestartStillReportsTheSharedMail) {
  const auto parent = Start("p");
  In(parent, [](Puppet& self) { self.SetSupervision({.backoff = Backoff()}); });
  const auto pool =
      StartUnder(parent, "r",
                 {.supervision = Always(Directive::kEscalate),
                  .router = {{.strategy = Routing::kBalancing, .pool = 1}}});
  pool.Tell(Throw{});
  pool.Tell(1);
  system_.RunUntilIdle();
  pool.Stop();
  probe_.ExpectTerminated(pool);
  EXPECT_EQ(system_.DeadLetters(DeadLetterReason::kStopped), 1);
}

TEST_F(RouterTest, KillHitsTheRouter) {
  const auto pool = Pool(Routing::kRoundRobin, 2);
  pool.Tell(Kill{});
  probe_.ExpectTerminated(pool);
}

TEST_F(RouterTest, ResizerGrowsUnderPressureAndShrinksWithinItsBounds) {
  for (const Routing strategy : {Routing::kRoundRobin, Routing::kBalancing}) {
    const auto pool = Start(
        "r",
        {.router = {
             {.strategy = strategy,
              .resizer = {{.min = 2, .max = 4, .backoff_threshold = 0.4}}}}});
    std::vector<size_t> sizes = {RouteesOf(pool).size()};
    for (int round = 0; round < 3; ++round) {
      for (int i = 0; i < 10; ++i) Occupy(pool, 1s);
      sizes.push_back(RouteesOf(pool).size());
    }
    system_.AdvanceTime(1h);
    for (int round = 0; round < 3; ++round) {
      for (int i = 0; i < 10; ++i) Await(pool.Ask(1));
      sizes.push_back(RouteesOf(pool).size());
    }
    EXPECT_EQ(sizes, (std::vector<size_t>{2, 3, 4, 4, 3, 2, 2}));
    Await(pool.StopGracefully());
    EXPECT_EQ(system_.DeadLetters(), 0);
  }
}

TEST_F(RouterTest, ResizerDoesNotGrowUnderOneAskAtATime) {
  for (const Routing strategy : {Routing::kRoundRobin, Routing::kBalancing}) {
    const auto pool =
        Start("r", {.router = {{.strategy = strategy,
                                .resizer = {{.backoff_threshold = 0}}}}});
    for (int i = 0; i < 100; ++i) Await(pool.Ask(1));
    EXPECT_EQ(RouteesOf(pool).size(), 1);
    Await(pool.StopGracefully());
  }
}

TEST_F(RouterTest, PlainActorTakesBroadcastAndKeyedAsTheirContents) {
  const auto plain = Start("a");
  plain.Tell(Broadcast{1});
  plain.Tell(Keyed{"key", 2});
  EXPECT_EQ(Await(plain.Ask(Broadcast{Get{}})), 3);
}

TEST_F(RouterTest, BadOptionsAreNamedAndLeaveTheNameFree) {
  const std::pair<ActorOptions, const char*> cases[] = {
      {{.router = {{.pool = -1}}}, "router.pool: must be from 0 to 10000"},
      {{.router = {{.pool = 1, .paths = {"/user/a"}}}}, "router.paths"},
      {{.router = {{.paths = {"a"}}}}, "'a' must start with /"},
      {{.router = {{.strategy = Routing::kBalancing}}}, "needs a pool"},
      {{.router = {{.resizer = {{.min = 5, .max = 4}}}}}, "resizer.min"},
      {{.router = {{.pool = 1, .within = 0s}}}, "router.within"},
      {{.router = {{.pool = 1, .nodes = {"h:1"}}}}, "has no remoting"},
      {{.dispatcher = "x", .router = {{.pool = 1}}}, "no dispatcher 'x'"},
  };
  for (const auto& [options, text] : cases) {
    EXPECT_THAT(TextOf(system_.TrySpawn(PropsOf(options, {}), "r").status()),
                HasSubstr(text));
  }
}

}  // namespace
}  // namespace troupe
