// Mailboxes, overload, and the hosts and gates that modules build on.
#include <memory>

#include "core/src/runtime.h"
#include "tests/core/puppet.h"
#include "troupe/core/host.h"

namespace troupe {
namespace {

using MailboxTest = PuppetTest;

int ByTens(const Message& message) {
  const int* n = message.As<int>();
  if (n != nullptr && *n < 0) throw std::runtime_error("negative");
  return n != nullptr ? *n / 10 : 0;
}

TEST_F(MailboxTest, BoundedRefusesTheNewMessageButNoReplyOrPill) {
  const auto a = Start("a", {.mailbox = {.capacity = 2}});
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(a.Tell(1));
    EXPECT_TRUE(a.Tell(2));
    EXPECT_FALSE(a.Tell(3));
    EXPECT_EQ(Mail(), (Lines{"a 1", "a 2"}));
  }
  a.Tell(1);
  a.Tell(2);
  const absl::Status status = AwaitError(a.Ask(4));
  EXPECT_TRUE(absl::IsResourceExhausted(status));
  EXPECT_EQ(OutcomeOf(status), Outcome::kNotDelivered);
  Message reply = Message::Of(5);
  reply.MarkReply();
  EXPECT_TRUE(a.Deliver(std::move(reply)).accepted);
  Await(a.StopGracefully());
  EXPECT_EQ(Mail(), (Lines{"a 1", "a 2", "a 5"}));
  EXPECT_EQ(system_.DeadLetters(DeadLetterReason::kOverflow), 3);
}

TEST_F(MailboxTest, PriorityIsStableAndAPillComesLast) {
  const auto a = Start("a", {.mailbox = {.priority = ByTens}});
  for (int n : {-1, 29, 12, 21, 11, 13}) a.Tell(n);
  a.Tell(Do{[](Puppet& self) { self.Self().Tell(1); }});
  Await(a.StopGracefully());
  EXPECT_EQ(Mail(),
            (Lines{"a 1", "a 12", "a 11", "a 13", "a 29", "a 21", "a -1"}));
  EXPECT_THAT(system_.Logs(), Contains(HasSubstr("priority function threw")));
}

class FairnessTest : public PuppetTest {
 protected:
  FairnessTest() : PuppetTest({.dispatcher = {.throughput = 2}}) {}
};

TEST_F(FairnessTest, ActorYieldsAfterItsThroughput) {
  const auto a = Start("a");
  const auto b = Start("b");
  system_.RunUntilIdle();
  for (int n : {1, 2, 3}) {
    a.Tell(n);
    b.Tell(n);
  }
  EXPECT_EQ(Mail(), (Lines{"a 1", "a 2", "b 1", "b 2", "a 3", "b 3"}));
}

class OverloadTest : public PuppetTest {
 protected:
  OverloadTest() : PuppetTest({.memory_budget = 1}) {}
};

TEST_F(OverloadTest, ActorThatFloodsIsPausedBetweenMessages) {
  const auto sink = Start("sink");
  const auto source = Start("source");
  Occupy(sink, 1h);
  In(source, [&](Puppet&) {
    for (int i = 0; i < 100'000; ++i) sink.Tell(Get{});
  });
  const Instant flooded = system_.Now();
  Await(source.Ask(Get{}));
  EXPECT_GT(system_.Now(), flooded);
  EXPECT_EQ(system_.DeadLetters(), 0);
}

TEST_F(OverloadTest, OverBudgetOnlyDeepQueuesRefuse) {
  const AnyRef deep = Start("deep");
  const AnyRef pool =
      Start("pool", {.router = {{.strategy = Routing::kBalancing, .pool = 1}}});
  const auto shallow = Start("shallow");
  system_.runtime().memory().Sample(system_.Now());
  for (const AnyRef& flooded : {deep, pool}) {
    int taken = 0;
    while (taken < 100 && flooded.Tell(std::string(1 << 20, 'x'))) ++taken;
    EXPECT_EQ(taken, 16);
  }
  EXPECT_EQ(system_.DeadLetters(DeadLetterReason::kOverflow), 2);
  EXPECT_EQ(Await(shallow.Ask(Get{})), 0);
  EXPECT_TRUE(deep.Tell(std::string(1 << 20, 'x')));
}

TEST_F(OverloadTest, OverBudgetADeepStashRefusesAndTheActorStillHears) {
  const AnyRef a = Start("a");
  In(a, [](Puppet& self) {
    self.Become([&self](std::string text) { self.Stash(std::move(text)); },
                [](Get) { return 7; });
  });
  system_.runtime().memory().Sample(system_.Now());
  for (int i = 0; i < 20; ++i) {
    a.Tell(std::string(1 << 20, 'x'));
    EXPECT_EQ(Await(a.Ask<int>(Get{})), 7);
  }
  EXPECT_EQ(system_.DeadLetters(DeadLetterReason::kOverflow), 4);
}

class Keeper final : public Host {
 public:
  explicit Keeper(std::shared_ptr<Gate> gate) : Host(std::move(gate)) {}

  void OnStopped(const AnyRef& actor,
                 absl::FunctionRef<std::vector<Message>()> take_mail) override {
    for (Message& message : take_mail())
      left.push_back(NameOf(actor) + " " + std::to_string(*message.As<int>()));
  }

  Lines left;
};

class HostTest : public PuppetTest {
 protected:
  void Open() { gate_->OpenUntil(BootTime() + 1h); }
  void Close() { gate_->OpenUntil(Instant::min()); }

  const std::shared_ptr<Gate> gate_ = std::make_shared<Gate>();
  const RefPtr<Keeper> host_ = MakeRef<Keeper>(gate_);
  const AnyRef parent_ = system_.Spawn<Puppet>("parent");
  const AnyRef guest_ = *host_->Spawn(parent_, PropsOf({}, {}), "guest");
};

TEST_F(HostTest, GateHoldsConstructionHandlersAndResumption) {
  guest_.Tell(DoAsync{[](Puppet& self) -> Task<> {
    self.Note("before");
    co_await self.Sleep(1s);
    self.Note("after");
  }});
  guest_.Tell(1);
  EXPECT_THAT(Hooks(), IsEmpty());
  Open();
  EXPECT_EQ(Mail(), Lines{"guest before"});
  Close();
  system_.AdvanceTime(1s);
  EXPECT_THAT(Mail(), IsEmpty());
  Open();
  EXPECT_EQ(Mail(), (Lines{"guest after", "guest 1"}));
  Close();
  guest_.Tell(2);
  Visit(guest_, [](Actor& actor) { static_cast<Puppet&>(actor).On(3); });
  EXPECT_THAT(Mail(), IsEmpty());
  Open();
  EXPECT_EQ(Mail(), (Lines{"guest 2", "guest 3"}));
}

TEST_F(HostTest, StopWorksBehindAClosedGateAndTheHostGetsTheMailInOrder) {
  Open();
  guest_.Tell(Do{[&](Puppet& self) {
    EXPECT_EQ(Host::Current(), host_.get());
    self.Stash(1);
    Close();
  }});
  guest_.Tell(2);
  Visit(guest_, [](Actor&) { ADD_FAILURE(); });
  system_.RunUntilIdle();
  guest_.Stop();
  guest_.Tell(3);
  probe_.ExpectTerminated(guest_);
  EXPECT_EQ(host_->left, (Lines{"guest 1", "guest 2", "guest 3"}));
  EXPECT_EQ(system_.DeadLetters(), 0);
}

TEST_F(HostTest, GuestCanSeeSuspendedHandlersAndStopAtOnce) {
  Open();
  Await(guest_.Ask(DoAsync{[](Puppet& self) -> Task<> {
    EXPECT_FALSE(HasSuspendedHandlers());
    self.SetReentrant(true);
    co_return;
  }}));
  Occupy(guest_, 1s);
  Visit(guest_, [](Actor&) {
    EXPECT_TRUE(HasSuspendedHandlers());
    StopCurrentActor();
  });
  guest_.Tell(1);
  probe_.ExpectTerminated(guest_);
  EXPECT_EQ(host_->left, Lines{"guest 1"});
}

TEST_F(HostTest, DeferredFailureHoldsTheMailUntilItIsSettled) {
  const AnyRef a = *system_.SpawnRemote(
      PropsOf({.supervision = Always(Directive::kDefer)}, {}), "a");
  a.Tell(Throw{});
  a.Tell(1);
  EXPECT_THAT(Mail(), IsEmpty());
  ApplyDirective(a, Directive::kResume, nullptr);
  EXPECT_EQ(Await(a.Ask<int>(Get{})), 1);
  ApplyDirective(a, Directive::kRestart, nullptr);
  EXPECT_EQ(Await(a.Ask<int>(Get{})), 0);
  Await(system_.coordinated_shutdown().Run());
  probe_.ExpectTerminated(a);
}

TEST_F(HostTest, RefusesATakenNameAndAStoppedParent) {
  const Props props = Props::Of<Puppet>();
  EXPECT_TRUE(
      absl::IsAlreadyExists(host_->Spawn(parent_, props, "guest").status()));
  Await(parent_.StopGracefully());
  EXPECT_TRUE(absl::IsUnavailable(host_->Spawn(parent_, props, "b").status()));
}

}  // namespace
}  // namespace troupe
