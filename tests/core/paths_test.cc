// Names, selections and deployment by path.
#include "tests/core/puppet.h"

namespace troupe {
namespace {

using PathTest = PuppetTest;

TEST_F(PathTest, ChecksNames) {
  for (const char* name : {"a", "a%2Fb", "-_.*$+:@&=,!~';"})
    EXPECT_TRUE(CheckActorName(name).ok()) << name;
  for (const char* name : {"", "$a", "a/b", "a b", "a%2", "..", "é", "a#1"})
    EXPECT_FALSE(CheckActorName(name).ok()) << name;
  EXPECT_THROW(Start("a/b"), SpawnError);
  for (const char* text : {"..", "$a/b c%", "é"}) {
    EXPECT_TRUE(CheckActorName(PercentEncode(text)).ok());
    EXPECT_EQ(*PercentDecode(PercentEncode(text)), text);
  }
}

TEST_F(PathTest, NameIsFreeAfterTerminatedAndOldReferencesStayDead) {
  const auto first = Start("a");
  const std::string uri = system_.Uri(first);
  EXPECT_THROW(Start("a"), SpawnError);
  first.Stop();
  probe_.ExpectTerminated(first);
  const auto second = Start("a");
  EXPECT_NE(first, second);
  EXPECT_FALSE(first.Tell(1));
  EXPECT_FALSE(system_.FromUri(uri).Tell(2));
  EXPECT_EQ(system_.FromUri(system_.Uri(second)), second);
  EXPECT_THAT(Mail(), IsEmpty());
}

TEST_F(PathTest, GeneratedNamesResolve) {
  AnyRef last;
  for (int i = 0; i < 27; ++i) last = Start(kAnonymous);
  EXPECT_EQ(last.Path(), "/user/$aa");
  EXPECT_EQ(*system_.Resolve("/user/$aa"), last);
  for (const char* path : {"/user/$ab", "/user/$", "/user/$A", "/user/x"})
    EXPECT_TRUE(absl::IsNotFound(system_.Resolve(path).status())) << path;
}

TEST_F(PathTest, GeneratedNamesResolveAmongManyThatComeAndGo) {
  std::vector<AnyRef> living;
  for (int round = 0; round < 3; ++round) {
    Start("named" + std::to_string(round));
    for (int i = 0; i < 100; ++i) living.push_back(Start(kAnonymous));
    for (const AnyRef& actor : living)
      ASSERT_EQ(system_.Resolve(actor.Path()).value(), actor);
    for (int i = 0; i < 30; ++i) {
      const AnyRef stopped = living[2 * i];
      living.erase(living.begin() + 2 * i);
      stopped.Stop();
      Await(stopped.WhenStopped());
      ASSERT_TRUE(absl::IsNotFound(system_.Resolve(stopped.Path()).status()));
    }
  }
}

TEST_F(PathTest, SelectionMatchesWildcardsAndRelativePaths) {
  const auto a = Start("a");
  const auto w1 = StartUnder(a, "w1");
  StartUnder(a, "w22");
  StartUnder(Start("b"), "w3");
  system_.SetUriPrefix("troupe://x@h:1");
  const std::pair<const char*, Lines> cases[] = {
      {"/user/*/w?", {"/user/a/w1", "/user/b/w3"}},
      {"a/*", {"/user/a/w1", "/user/a/w22"}},
      {"/user/a/*2", {"/user/a/w22"}},
      {"/user/a/../b/./w3", {"/user/b/w3"}},
      {"troupe://x@h:1/user/?", {"/user/a", "/user/b"}},
      {"/user/*/x", {}},
  };
  for (const auto& [pattern, paths] : cases)
    EXPECT_EQ(PathsOf(system_.Select(pattern).Matches()), paths) << pattern;
  In(w1, [](Puppet& self) { self.Select("../w*").Tell(1); });
  EXPECT_EQ(Mail(), (Lines{"w1 1", "w22 1"}));
}

TEST_F(PathTest, SelectionIsResolvedOnEachSend) {
  const Selection selection = system_.Select("/user/a*");
  EXPECT_FALSE(selection.Tell(1));
  EXPECT_EQ(system_.DeadLetters(DeadLetterReason::kNoRecipient), 1);
  Start("a1");
  Start("a2");
  EXPECT_TRUE(selection.Tell(2));
  EXPECT_EQ(Await(selection.Ask<int>(Get{})), 2);
}

TEST_F(PathTest, IdentifyAndResolveOne) {
  const auto a = Start("a");
  probe_.Send(system_.Select("a").ref(), Identify{7});
  const auto found = probe_.Expect<ActorIdentity>();
  EXPECT_EQ(found.id, 7);
  EXPECT_EQ(found.actor, a);
  probe_.Send(system_.Select("b").ref(), Identify{8});
  EXPECT_FALSE(probe_.Expect<ActorIdentity>().actor);
  probe_.Send(system_.Select("b*").ref(), Identify{9});
  probe_.ExpectNothing();

  EXPECT_EQ(Await(system_.Select("?").ResolveOne()), a);
  for (const char* path : {"b", "b*"})
    EXPECT_TRUE(
        absl::IsNotFound(AwaitError(system_.Select(path).ResolveOne())));
  Occupy(a, 1h);
  EXPECT_TRUE(
      absl::IsDeadlineExceeded(AwaitError(system_.Select("a").ResolveOne(1s))));
}

class DeploymentTest : public PuppetTest {
 protected:
  DeploymentTest()
      : PuppetTest(
            {.deployments = {
                 {"/user/**", {.mailbox_capacity = 1}},
                 {"/user/*/kid", {.mailbox_capacity = 2}},
                 {"/user/a/*", {.mailbox_capacity = 3}},
                 {"/user/a/exact", {.mailbox_capacity = 4}},
                 {"/user/pool",
                  {.mailbox_capacity = 2, .router = {{.pool = 3}}}},
                 {"/user/kids", {.router = {{.pool = 1}}}},
                 {"/user/kids/*", {.mailbox_capacity = 5}},
                 {"/user/plain", {.router = {{.strategy = Routing::kNone}}}},
                 {"/user/hashed",
                  {.router = {{.strategy = Routing::kConsistentHash,
                               .pool = 2}}}},
                 {"/user/far", {.node = "far:1"}},
             }}) {}

  int Room(const AnyRef& actor) {
    system_.RunUntilIdle();
    int taken = 0;
    while (taken < 100 && actor.Tell(0)) ++taken;
    system_.RunUntilIdle();
    return taken;
  }
};

TEST_F(DeploymentTest, TheMostSpecificPathWins) {
  const auto a = Start("a");
  const auto b = Start("b");
  EXPECT_EQ(Room(a), 1);
  EXPECT_EQ(Room(StartUnder(b, "kid")), 2);
  EXPECT_EQ(Room(StartUnder(b, "other")), 1);
  EXPECT_EQ(Room(StartUnder(a, "kid")), 3);
  EXPECT_EQ(Room(StartUnder(a, kAnonymous)), 3);
  EXPECT_EQ(Room(StartUnder(a, "exact")), 4);
  EXPECT_EQ(Room(probe_.ref()), 100);
}

TEST_F(DeploymentTest, BeatsCodeFieldByField) {
  const auto a = Start("a", {.mailbox = {.capacity = 50},
                             .supervision = Always(Directive::kStop)});
  EXPECT_EQ(Room(a), 1);
  a.Tell(Throw{});
  probe_.ExpectTerminated(a);
}

TEST_F(DeploymentTest, AddsChangesAndRemovesRouters) {
  EXPECT_EQ(Room(Start("pool")), 3 * 2);
  EXPECT_EQ(Room(Start("kids")), 5);
  EXPECT_EQ(Room(Start("plain", {.router = {{.pool = 9}}})), 1);
  const auto key = [](const Message&) { return "same"; };
  EXPECT_EQ(Room(Start("hashed", {.router = {{.pool = 9, .hash_key = key}}})),
            1);
}

TEST_F(DeploymentTest, ANodeGoesThroughTheRemoteDeployer) {
  const Props props = Props::Of<Puppet>().WithType("test.Puppet", "bytes");
  EXPECT_THAT(TextOf(system_.TrySpawn(props, "far").status()),
              HasSubstr("on far:1, and this system has no remoting"));
  Lines calls;
  system_.SetRemoteDeployer([&](const Props& wanted, const std::string& node)
                                -> absl::StatusOr<Props> {
    if (node == "bad:1") return absl::InvalidArgumentError("no such node");
    calls.push_back(wanted.type_name() + " " + wanted.settings() + " " + node);
    return PropsOf({}, {});
  });
  system_.Spawn(props, "far").Tell(1);
  EXPECT_EQ(Mail(), Lines{"far 1"});
  const AnyRef pool = system_.Spawn(
      props.With({.router = {{.pool = 3, .nodes = {"x:1", "y:1"}}}}));
  Await(pool.Ask(AdjustPoolSize{1, "z:1"}));
  EXPECT_EQ(calls, (Lines{"test.Puppet bytes far:1", "test.Puppet bytes x:1",
                          "test.Puppet bytes y:1", "test.Puppet bytes x:1",
                          "test.Puppet bytes z:1"}));
  EXPECT_EQ(system_
                .TrySpawn(props.With(
                    {.router = {{.pool = 2, .nodes = {"x:1", "bad:1"}}}}))
                .status(),
            absl::InvalidArgumentError("no such node"));
}

TEST(DeploymentPathTest, RefusesWhatCouldNeverMatch) {
  for (const char* path : {"a", "/system/a", "/user/", "/user/a//b", "/user/a*",
                           "/user/**/a", "/user/$a"}) {
    EXPECT_FALSE(CheckDeploymentPath(path).ok()) << path;
    EXPECT_THROW(ActorSystem({.deployments = {{path, {}}}}),
                 std::invalid_argument);
  }
}

}  // namespace
}  // namespace troupe
