// What must hold on every transport.
#include <optional>
#include <vector>

#include "tests/remote/nodes.h"
#include "troupe/core/context.h"
#include "troupe/remote/address.h"
#include "troupe/remote/grpc_transport.h"

namespace troupe::test {
namespace {

using testing::HasSubstr;
using testkit::Await;
using testkit::AwaitError;
using testkit::kPatience;
using testkit::Probe;

Text MakeText(std::string text) {
  Text message;
  message.set_text(std::move(text));
  return message;
}

class MessagingTest : public testing::TestWithParam<std::string> {
 protected:
  std::unique_ptr<Transport> NewTransport(std::string address = "") {
    if (GetParam() == "grpc")
      return MakeGrpcTransport(
          {.listen = address.empty() ? "127.0.0.1:0" : address});
    return network_.MakeTransport(
        address.empty() ? "node:" + std::to_string(++port_) : address);
  }

  MemoryNetwork network_;
  int port_ = 0;
  Node a_{NewTransport()};
  std::optional<Node> b_{NewTransport()};
  const std::string b_address_ = b_->address();
  const AnyRef echo_ = a_.At(b_address_, "/user/echo");
  Probe probe_{a_.system};
};

TEST_P(MessagingTest, TellsAndRepliesKeepTheirOrder) {
  constexpr int kCount = 10'000;
  const auto size_of = [](int n) { return n % 100 == 0 ? n * 10 : n % 50; };
  for (int n = 0; n < kCount; ++n)
    ASSERT_TRUE(probe_.Send(echo_, MakeNote(n, size_of(n))));
  for (int n = 0; n < kCount; ++n) {
    ASSERT_EQ(probe_.Expect<Note>().SerializeAsString(),
              MakeNote(n, size_of(n)).SerializeAsString());
  }
  EXPECT_EQ(probe_.sender(), a_.At(*b_, b_->echo));
}

TEST_P(MessagingTest, AskEndsWithTheReplyOrItsCause) {
  EXPECT_EQ(Await(echo_.Ask<Note>(MakeNote(3))).n(), 3);
  EXPECT_EQ(AwaitError(echo_.Ask(MakeText("no"))), absl::OutOfRangeError("no"));
  EXPECT_THAT(AwaitError(echo_.Ask(MakeText("throw"))),
              FailedWith(Outcome::kUnknown, "boom"));
  EXPECT_THAT(AwaitError(a_.At(b_address_, "/user/nobody").Ask(Note())),
              FailedWith(Outcome::kNotDelivered, "no actor at /user/nobody"));
  EXPECT_THAT(
      AwaitError(echo_.Ask(42)),
      FailedWith(Outcome::kNotDelivered, "int is not a protobuf message"));
}

TEST_P(MessagingTest, ContextsCrossWithTheirOwnMessages) {
  Probe far(b_->system);
  const AnyRef target = a_.At(*b_, far.ref());
  TraceContext trace = TraceContext::Root();
  trace.state = "vendor=1";
  const std::string key("\0\xff", 2);
  Future<Note> reply = [&] {
    const TraceScope scope(trace);
    return target.Ask<Note>(Idempotent(key, MakeNote(1)));
  }();
  target.Tell(MakeNote(2));
  target.Tell(Idempotent("third", MakeNote(3)));

  const Message first = far.ExpectAny();
  ASSERT_NE(first.context(), nullptr);
  EXPECT_EQ(first.context()->trace, trace);
  EXPECT_EQ(first.context()->idempotency_key, key);
  far.Reply(MakeNote(4));
  EXPECT_EQ(Await(std::move(reply)).n(), 4);
  EXPECT_EQ(far.ExpectAny().context(), nullptr);
  const Message third = far.ExpectAny();
  ASSERT_NE(third.context(), nullptr);
  EXPECT_EQ(third.context()->trace, std::nullopt);
  EXPECT_EQ(third.context()->idempotency_key, "third");
}

TEST_P(MessagingTest, AnAskAfterShutdownIsNotDelivered) {
  a_.remote->Stop();
  ASSERT_EQ(a_.system.Shutdown(), absl::OkStatus());
  EXPECT_THAT(AwaitError(echo_.Ask(Note())),
              FailedWith(Outcome::kNotDelivered, "has shut down"));
}

TEST_P(MessagingTest, ReferencesTravelInMessagesAndMeanOneIncarnation) {
  Introduction mine;
  *mine.mutable_actor() = ToProto(probe_.ref());
  const AnyRef first =
      FromProto(a_.system, Await(echo_.Ask<Introduction>(mine)).actor());
  EXPECT_EQ(probe_.Expect<Note>().n(), 7);
  EXPECT_EQ(Await(first.Ask<Note>(MakeNote(1))).n(), 1);

  Await(first.StopGracefully(kPatience));
  b_->system.Spawn<Echo>("echo");
  EXPECT_EQ(OutcomeOf(AwaitError(first.Ask(Note()))), Outcome::kNotDelivered);
  EXPECT_EQ(Await(echo_.Ask<Note>(MakeNote(2))).n(), 2);
}

TEST_P(MessagingTest, SelectionsReachAcross) {
  const AnyRef found =
      Await(a_.system.Select("troupe://test@" + b_address_ + "/user/e*")
                .ResolveOne());
  EXPECT_EQ(found, a_.At(*b_, b_->echo));
}

TEST_P(MessagingTest, OversizedMessageFailsAloneAndLargeOnesAllArrive) {
  constexpr size_t kAlmostLimit = (16 << 20) - 16;
  for (int n = 0; n < 3; ++n) probe_.Send(echo_, MakeNote(n, kAlmostLimit));
  EXPECT_THAT(AwaitError(echo_.Ask(MakeNote(0, 16 << 20))),
              FailedWith(Outcome::kNotDelivered,
                         "is 16777221 bytes, and the limit is 16777216"));
  EXPECT_THAT(AwaitError(echo_.Ask(MakeText("huge"), kPatience)),
              FailedWith(Outcome::kUnknown, "the reply is lost"));
  for (int n = 0; n < 3; ++n)
    EXPECT_TRUE(probe_.Expect<Note>().body() ==
                MakeNote(n, kAlmostLimit).body());
}

TEST_P(MessagingTest, SmallRequestsPassBetweenBursts) {
  const Probe sink(b_->system);
  const AnyRef bulk = a_.At(*b_, sink.ref());
  for (int n = 0; n < 10; ++n) {
    bulk.Tell(MakeNote(n, 4 << 20));
    EXPECT_EQ(Await(echo_.Ask<Note>(MakeNote(n))).n(), n);
  }
}

TEST_P(MessagingTest, UnparsableMessageFailsAlone) {
  probe_.Send(echo_, MakeText("\xff not UTF-8"));
  probe_.Send(echo_, MakeNote(1));
  EXPECT_EQ(probe_.Expect<Note>().n(), 1);
  EXPECT_EQ(b_->system.DeadLetters(DeadLetterReason::kInvalid), 1);
  EXPECT_THAT(
      b_->system.Logs(),
      testing::Contains(HasSubstr("cannot parse the troupe.test.Text that " +
                                  a_.address() + " sent")));
}

TEST_P(MessagingTest, ReconnectsToARestartedNode) {
  Await(echo_.Ask(Note()));
  Future<Done> gone = echo_.WhenStopped(kPatience);
  Await(echo_.Ask(Note()));
  b_.reset();
  EXPECT_TRUE(Eventually([&] {
    return OutcomeOf(echo_.Ask(Note()).Wait().status()) ==
           Outcome::kNotDelivered;
  }));
  b_.emplace(NewTransport(b_address_));
  EXPECT_TRUE(Eventually([&] { return echo_.Ask(Note()).Wait().ok(); }));
  Await(std::move(gone));
}

TEST_P(MessagingTest, StoppingDeliversWhatWasSent) {
  const AnyRef receiver = b_->At(a_, probe_.ref());
  for (int n = 0; n < 100; ++n) receiver.Tell(MakeNote(n, 10'000));
  b_->remote->Stop(kPatience);
  EXPECT_EQ(probe_.ExpectMany<Note>(100).back().n(), 99);
  EXPECT_FALSE(receiver.Tell(Note()));
}

TEST_P(MessagingTest, AnotherClusterIsRefused) {
  const Node stranger(NewTransport(), {}, "other");
  EXPECT_THAT(
      AwaitError(stranger.At(b_address_, "/user/echo").Ask(Note())),
      FailedWith(Outcome::kNotDelivered,
                 "a node of cluster 'other' cannot talk to one of 'test'"));
}

TEST_P(MessagingTest, AddressInUseIsNamed) {
  testkit::TestSystem system({}, testkit::Clock::kReal);
  EXPECT_THAT(
      std::string(
          Remote::Start(system, NewTransport(b_address_)).status().message()),
      HasSubstr(b_address_ + ": Address already in use"));
}

TEST_P(MessagingTest, ControlPacketsArriveWhileEveryWorkerSpins) {
  class Spinner : public Actor {
   public:
    explicit Spinner(const std::atomic<bool>* released) {
      while (!*released) std::this_thread::yield();
    }
  };
  std::atomic<bool> released = false;
  std::vector<AnyRef> spinners;
  for (int i = 0; i < 16; ++i)
    spinners.push_back(b_->system.Spawn<Spinner>(kAnonymous, &released));
  b_->remote->ServeControl(
      "beat", [&](const std::string& from, std::string_view packet) {
        probe_.ref().Tell(from + " " + std::string(packet));
      });
  a_.remote->SendControl(b_address_, "beat", "hello");
  const Message beat = probe_.Receive(kPatience);
  released = true;
  b_.reset();
  ASSERT_TRUE(beat);
  EXPECT_EQ(*beat.As<std::string>(), a_.address() + " hello");
}

TEST_P(MessagingTest, ManySendersOutlastTheTableOfNames) {
  class Caller : public Actor {
   public:
    using Accepts = Messages<Note>;
    Caller(const AnyRef& echo, int n, AnyRef report)
        : n_(n), report_(std::move(report)) {
      echo.Tell(MakeNote(n));
    }
    void On(const Note& note) {
      report_.Tell(note.n() == n_);
      Stop();
    }

   private:
    const int n_;
    const AnyRef report_;
  };
  constexpr int kCallers = 20'000;
  for (int n = 0; n < kCallers; ++n)
    a_.system.Spawn<Caller>(kAnonymous, echo_, n, probe_.ref());
  for (int n = 0; n < kCallers; ++n) ASSERT_TRUE(probe_.Expect<bool>());
}

#ifdef TROUPE_TEST_WITHOUT_GRPC
INSTANTIATE_TEST_SUITE_P(, MessagingTest, testing::Values("memory"));
#else
INSTANTIATE_TEST_SUITE_P(, MessagingTest, testing::Values("memory", "grpc"),
                         [](const auto& info) { return info.param; });

TEST(GrpcAddressTest, AdvertisedNameDiffersFromTheBoundAddress) {
  const Node a(MakeGrpcTransport());
  const Node b(MakeGrpcTransport(), {.advertise = "localhost:0"});
  EXPECT_THAT(b.system.Uri(b.echo),
              testing::StartsWith("troupe://test@localhost:"));
  EXPECT_EQ(Await(a.At(b, b.echo).Ask<Note>(MakeNote(1))).n(), 1);
  const std::string bound =
      "127.0.0.1:" + std::to_string(HostPort::Parse(b.address())->port);
  EXPECT_EQ(Await(a.At(bound, "/user/echo").Ask<Note>(MakeNote(2))).n(), 2);
}

TEST(GrpcAddressTest, WorksOverIpv6) {
  testkit::TestSystem system({.name = "test"}, testkit::Clock::kReal);
  const auto remote =
      Remote::Start(system, MakeGrpcTransport({.listen = "[::1]:0"}));
  if (absl::IsUnavailable(remote.status()) ||
      absl::IsFailedPrecondition(remote.status()) ||
      absl::IsUnimplemented(remote.status())) {
    GTEST_SKIP() << remote.status();
  }
  const Node other(MakeGrpcTransport({.listen = "[::1]:0"}));
  EXPECT_EQ(
      Await(system.FromUri(other.system.Uri(other.echo)).Ask<Note>(MakeNote(1)))
          .n(),
      1);
}
#endif

TEST(AddressTest, BadOnesSayWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"host", "has no port"},      {"[::1]", "has no port"},
      {"host:70000", "0 to 65535"}, {"host:1x", "0 to 65535"},
      {"::1:80", "needs brackets"}, {"[nope]:80", "no IPv6"},
      {":80", "no valid host"},     {"a/b:80", "no valid host"},
  };
  for (const auto& [text, complaint] : cases)
    EXPECT_THAT(std::string(HostPort::Parse(text).status().message()),
                HasSubstr(complaint));
  EXPECT_EQ(ActorUri::Parse("troupe://c@[::1]:80/user/a@b")->address,
            "[::1]:80");
  EXPECT_FALSE(ActorUri::Parse("troupe://host:80/user/a@b").ok());
}

}  // namespace
}  // namespace troupe::test
