// What an actor can do: behaviours, the stash, coroutines, the event bus.
#include <memory>

#include "tests/core/puppet.h"
#include "troupe/core/when.h"

namespace troupe {
namespace {

using BehaviorTest = PuppetTest;
using StashTest = PuppetTest;
using CoroutineTest = PuppetTest;
using EventBusTest = PuppetTest;

// Answers Get with `answer`, and goes on taking orders.
Do Answering(int answer, bool stacked) {
  return {[=](Puppet& self) {
    if (!stacked) self.Unbecome();
    self.BecomeStacked([answer](Get) { return answer; },
                       [&self](const Do& step) { self.On(step); });
  }};
}

void StashNumbers(Puppet& self) {
  self.Become([&self](int n) { self.Stash(n); },
              [&self](Get get) { self.Stash(get); },
              [&self](const Do& step) { self.On(step); });
}

const Do kUnbecome = {[](Puppet& self) { self.Unbecome(); }};
const Do kThrow = {[](Puppet& self) { self.On(Throw{}); }};

TEST_F(BehaviorTest, ReplacesStacksAndIsUndoneByARestart) {
  const auto a = Start("a");
  const std::pair<Do, int> steps[] = {
      {Answering(1, false), 1}, {Answering(2, false), 2},
      {Answering(3, true), 3},  {kUnbecome, 2},
      {kUnbecome, 0},           {kUnbecome, 0},
      {Answering(4, false), 4}, {kThrow, 0}};
  for (const auto& [step, answer] : steps) {
    a.Tell(step);
    EXPECT_EQ(Await(a.Ask(Get{})), answer);
  }
}

TEST_F(BehaviorTest, ReplacedHandlerLivesUntilItEnds) {
  const auto a = Start("a");
  In(a, [](Puppet& self) {
    self.Become([&self, kept = std::make_shared<int>(7)](Get) -> Task<int> {
      self.Unbecome();
      co_await self.Sleep(1s);
      co_return *kept;
    });
  });
  EXPECT_EQ(Await(a.Ask(Get{})), 7);
}

TEST_F(BehaviorTest, CatchAllGetsTheRestWithItsSenderButNoBuiltins) {
  const auto a = Start("a");
  In(a, [&](Puppet& self) {
    self.Become(
        [](Get) { return 1; },
        [&](Message other) { self.Forward(probe_.ref(), std::move(other)); });
  });
  auto reply = AnyRef(a).Ask<int>("text");
  EXPECT_EQ(probe_.Expect<std::string>(), "text");
  probe_.Reply(2);
  EXPECT_EQ(Await(std::move(reply)), 2);
  EXPECT_EQ(Await(a.Ask(Identify{})).actor, a);
  Await(a.StopGracefully());
}

TEST_F(BehaviorTest, ForwardKeepsTheSenderAndPipeToSendsValueOrFailure) {
  const auto a = Start("a");
  const auto b = Start("b");
  probe_.Send(a, Do{[&](Puppet& self) { self.Forward(b, Get{}); }});
  EXPECT_EQ(probe_.Expect<int>(), 0);
  EXPECT_EQ(probe_.sender(), b);
  b.Ask(Get{}).PipeTo(probe_.ref());
  EXPECT_EQ(probe_.Expect<int>(), 0);
  b.Ask(Throw{}).PipeTo(probe_.ref());
  EXPECT_THAT(TextOf(probe_.Expect<Failure>().status), HasSubstr("boom"));
}

TEST_F(StashTest, GoesAheadOfTheMailboxInOrderWithItsSenders) {
  const auto a = Start("a", {}, {.on_start = StashNumbers});
  a.Tell(1);
  a.Tell(2);
  auto sum = a.Ask(Get{});
  a.Tell(Do{[](Puppet& self) {
    self.Unbecome();
    self.UnstashAll();
  }});
  a.Tell(4);
  EXPECT_EQ(Mail(), (Lines{"a 1", "a 2", "a 4"}));
  EXPECT_EQ(Await(std::move(sum)), 3);
}

TEST_F(StashTest, RestartReturnsItAndStopMakesDeadLetters) {
  const auto a = Start("a");
  In(a, StashNumbers);
  a.Tell(1);
  a.Tell(kThrow);
  a.Tell(2);
  EXPECT_EQ(Mail(), (Lines{"a 1", "a 2"}));
  In(a, StashNumbers);
  auto stashed = a.Ask(Get{});
  a.Tell(PoisonPill{});
  EXPECT_EQ(OutcomeOf(AwaitError(std::move(stashed))), Outcome::kNotDelivered);
}

TEST_F(StashTest, ThrowsWhenFullOrUsedTwice) {
  const auto a = Start("a", {.stash_capacity = 1});
  a.Tell(Do{[](Puppet& self) {
    self.Stash(1);
    EXPECT_THROW(self.Stash(1), std::logic_error);
  }});
  In(a, [](Puppet& self) {
    EXPECT_THROW(self.Stash(2), std::length_error);
    self.UnstashAll();
  });
  EXPECT_EQ(Mail(), Lines{"a 1"});
}

// Notes when its frame is destroyed.
DoAsync Nap(Duration duration) {
  return {[duration](Puppet& self) -> Task<> {
    const std::shared_ptr<void> frame(nullptr,
                                      [&](void*) { self.Note("unwound"); });
    co_await self.Sleep(duration);
    self.Note("woke");
  }};
}

TEST_F(CoroutineTest, MailWaitsUnlessTheActorIsReentrant) {
  const auto a = Start("a");
  for (const bool reentrant : {false, true}) {
    In(a, [&](Puppet& self) { self.SetReentrant(reentrant); });
    a.Tell(Nap(1s));
    a.Tell(1);
    system_.AdvanceTime(1s);
    EXPECT_EQ(Mail(), (reentrant ? Lines{"a 1", "a woke", "a unwound"}
                                 : Lines{"a woke", "a unwound", "a 1"}));
  }
}

TEST_F(CoroutineTest, ReentrantHandlersKeepTheirSendersAndAPillWaits) {
  const auto a = Start("a");
  In(a, [](Puppet& self) { self.SetReentrant(true); });
  const auto reply_after = [](int seconds) {
    return DoAsync{[seconds](Puppet& self) -> Task<> {
      co_await self.Sleep(seconds * 1s);
      self.Reply(seconds);
    }};
  };
  auto slow = a.Ask<int>(reply_after(2));
  auto quick = a.Ask<int>(reply_after(1));
  Await(a.StopGracefully());
  EXPECT_EQ(Await(std::move(slow)), 2);
  EXPECT_EQ(Await(std::move(quick)), 1);
}

TEST_F(CoroutineTest, StopDestroysASuspendedHandlerAndTellsItsAsker) {
  const auto a = Start("a");
  auto reply = a.Ask(Nap(1s));
  system_.RunUntilIdle();
  a.Stop();
  const absl::Status status = AwaitError(std::move(reply));
  EXPECT_THAT(TextOf(status), HasSubstr("stopped while its handler was"));
  EXPECT_EQ(OutcomeOf(status), Outcome::kUnknown);
  system_.AdvanceTime(1h);
  EXPECT_EQ(Mail(), Lines{"a unwound"});
}

TEST_F(CoroutineTest, RestartDestroysItAndALateReplyResumesNothing) {
  const auto a = Start("a");
  In(a, [](Puppet& self) { self.SetReentrant(true); });
  auto reply = a.Ask(DoAsync{[&](Puppet& self) -> Task<> {
    static_cast<void>(co_await probe_.ref().Ask(1));
    self.Note("resumed");
  }});
  probe_.Expect<int>();
  a.Tell(Throw{});
  EXPECT_THAT(TextOf(AwaitError(std::move(reply))), HasSubstr("restarted"));
  probe_.Reply(2);
  EXPECT_THAT(Mail(), IsEmpty());
}

TEST_F(CoroutineTest, ThrowAfterASuspensionIsSupervised) {
  const absl::Status status =
      AwaitError(Start("a").Ask(DoAsync{[](Puppet& self) -> Task<> {
        co_await self.Sleep(1s);
        self.On(Throw{});
      }}));
  EXPECT_THAT(TextOf(status), HasSubstr("boom"));
  EXPECT_THAT(Hooks(), Contains("a pre-restart boom"));
}

TEST_F(CoroutineTest, MailWaitsForATaskOfPreStart) {
  const DoAsync nap = Nap(1s);
  Start("a", {},
        {.on_start = [&](Puppet& self) { self.RunTask(nap.run(self)); }})
      .Tell(1);
  system_.AdvanceTime(1s);
  EXPECT_EQ(Mail(), (Lines{"a woke", "a unwound", "a 1"}));
}

TEST_F(CoroutineTest, BlockingWorkGivesItsExceptionAndNeverOutlivesTheActor) {
  const auto a = Start("a", {}, {.on_stop = [&](Puppet& self) {
                         static_cast<void>(self.RunBlocking(
                             [&] { hooks_.push_back("flushed"); }));
                       }});
  Await(a.Ask(DoAsync{[](Puppet& self) -> Task<> {
    const auto result = co_await self.RunBlocking([&] { self.On(Throw{}); });
    EXPECT_EQ(result.status(), absl::InternalError("boom"));
  }}));
  Hooks();
  a.Stop();
  EXPECT_EQ(Hooks(), (Lines{"a stop", "flushed", "a delete"}));
}

TEST_F(CoroutineTest, AwaitsSeveralAsksAtOnce) {
  const auto b = Start("b");
  const auto c = Start("c");
  c.Tell(5);
  Occupy(b, 2s);
  Occupy(c, 1s);
  Await(Start("a").Ask(DoAsync{[&](Puppet&) -> Task<> {
    const auto ask_both = [&] {
      std::vector<Future<int>> asks;
      for (const auto& actor : {b, c}) asks.push_back(actor.Ask(Get{}));
      return asks;
    };
    EXPECT_EQ(*co_await WhenAny(ask_both()), 5);
    EXPECT_EQ(*co_await WhenAll(ask_both()), (std::vector{0, 5}));
    const auto mixed = co_await WhenAll(c.Ask(Get{}), b.Ask(Identify{3}));
    EXPECT_EQ(std::get<0>(*mixed) + std::get<1>(*mixed).id, 8);
  }}));
  EXPECT_EQ(system_.Now(), Instant(2s));
}

TEST_F(CoroutineTest, WhenAllFailsAtOnceAndWhenAnyOnlyIfAllDo) {
  const auto a = Start("a");
  EXPECT_TRUE(absl::IsInternal(
      AwaitError(WhenAll(probe_.ref().Ask(1), a.Ask(Throw{})))));
  EXPECT_EQ(system_.Now(), Instant());
  EXPECT_THAT(Await(WhenAll(std::vector<Future<int>>())), IsEmpty());
  EXPECT_TRUE(
      absl::IsInvalidArgument(AwaitError(WhenAny(std::vector<Future<int>>()))));
  std::vector<Future<int>> doomed;
  doomed.push_back(Promise<int>().GetFuture());
  doomed.push_back(probe_.ref().Ask<int>(1));
  EXPECT_TRUE(absl::IsDeadlineExceeded(AwaitError(WhenAny(std::move(doomed)))));
}

TEST_F(EventBusTest, DeliversByTypeAndTopicUntilUnsubscribedOrStopped) {
  EventBus& bus = system_.events();
  const auto a = Start("a");
  const auto b = Start("b");
  bus.Subscribe<int>(a);
  bus.Subscribe<int>(a);
  bus.Subscribe("news", b);
  EXPECT_EQ(bus.Publish(1), 1);
  EXPECT_EQ(bus.Publish("news", 2), 1);
  EXPECT_EQ(bus.Publish("other", 3) + bus.Publish(Get{}), 0);
  EXPECT_EQ(Mail(), (Lines{"a 1", "b 2"}));
  bus.Unsubscribe<int>(a);
  Await(b.StopGracefully());
  system_.RunUntilIdle();
  EXPECT_EQ(bus.Publish(4) + bus.Publish("news", 5), 0);
  EXPECT_EQ(system_.DeadLetters(), 0);
}

TEST_F(EventBusTest, CarriesUnhandledMessagesAndDeadLetters) {
  system_.events().Subscribe<DeadLetter>(probe_.ref());
  system_.events().Subscribe<UnhandledMessage>(probe_.ref());
  const AnyRef a = Start("a");
  EXPECT_THAT(TextOf(AwaitError(a.Ask(1.5))),
              HasSubstr("no handler for double; it takes troupe::Do"));
  EXPECT_EQ(*probe_.Expect<UnhandledMessage>().message->As<double>(), 1.5);
  Await(a.StopGracefully());
  EXPECT_FALSE(probe_.Send(a, 7));
  const auto letter = probe_.Expect<DeadLetter>();
  EXPECT_EQ(*letter.message->As<int>(), 7);
  EXPECT_EQ(letter.message->sender(), probe_.ref());
  EXPECT_EQ(letter.recipient, "/user/a");
  EXPECT_EQ(letter.reason, DeadLetterReason::kStopped);
}

TEST_F(EventBusTest, LogsTenDeadLettersAMinuteAndNoQuietOnes) {
  const auto a = Start("a");
  Await(a.StopGracefully());
  a.Tell(PoisonPill{});
  EXPECT_THAT(system_.Logs(), IsEmpty());
  for (int i = 0; i < 50; ++i) a.Tell(i);
  EXPECT_EQ(system_.Logs().size(), 10);
  system_.AdvanceTime(60s);
  a.Tell(1);
  EXPECT_EQ(system_.Logs().size(), 11);
  EXPECT_EQ(system_.DeadLetters(), 52);
}

}  // namespace
}  // namespace troupe
