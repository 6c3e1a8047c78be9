// Broken links, stalled peers and bad frames, on the in-memory transport.
#include <optional>
#include <random>
#include <vector>

#include "remote/src/frame.h"
#include "remote/src/outbox.h"
#include "tests/remote/nodes.h"

namespace troupe::test {
namespace {

using remote_internal::FrameWriter;
using testing::Contains;
using testing::HasSubstr;
using testkit::Await;
using testkit::AwaitError;
using testkit::kPatience;
using testkit::Probe;

class FaultsTest : public testing::Test {
 protected:
  static constexpr size_t kFullFrameBytes =
      remote_internal::Outbox::kFullFrameBytes;
  static constexpr size_t kQueueLimit = 1 << 20;

  FaultsTest() {
    b_.remote->AcceptDeployments(
        [](std::string_view type, std::string_view) -> absl::StatusOr<Props> {
          if (type == "echo") return Props::Of<Echo>();
          return absl::NotFoundError("no such type");
        });
  }

  void Partition() {
    network_.Cut("a:1", "b:1");
    network_.Cut("b:1", "a:1");
    network_.Disconnect("a:1", "b:1");
  }

  AnyRef Deploy(std::optional<Supervision> supervision = {},
                std::string type = "echo") {
    return a_.system.Spawn(
        Props::Of<Echo>()
            .WithType(std::move(type))
            .With({.supervision = std::move(supervision), .node = "b:1"}),
        "child");
  }

  static absl::StatusOr<Note> Command(const AnyRef& actor,
                                      std::string command) {
    Text text;
    text.set_text(std::move(command));
    return actor.Ask<Note>(std::move(text), kPatience).Wait();
  }

  MemoryNetwork network_;
  Node a_{network_.MakeTransport("a:1"), {.max_queued_bytes = kQueueLimit}};
  Node b_{network_.MakeTransport("b:1")};
  const AnyRef echo_ = a_.At(b_, b_.echo);
  Probe near_{a_.system};
  Probe far_{b_.system};
};

TEST_F(FaultsTest, StalledPeerFillsABoundedQueueAndThenCatchesUp) {
  Await(echo_.Ask(Note()));
  network_.Cut("a:1", "b:1");
  const AnyRef far = a_.At(b_, far_.ref());
  constexpr int kSent = 1000;
  constexpr size_t kBytes = 10'000;
  std::vector<int> accepted;
  bool slowed = false;
  for (int n = 0; n < kSent; ++n) {
    const Receipt receipt = far.Deliver(Message::Of(MakeNote(n, kBytes)));
    if (receipt.accepted) accepted.push_back(n);
    slowed = slowed || receipt.delay_us > 0;
  }
  EXPECT_TRUE(slowed);
  // One frame may have left the queue.
  EXPECT_LT(accepted.size() * kBytes, kQueueLimit + kFullFrameBytes + kBytes);
  EXPECT_EQ(
      accepted.size() + a_.system.DeadLetters(DeadLetterReason::kOverflow),
      kSent);

  network_.HealAll();
  for (const int n : accepted) ASSERT_EQ(far_.Expect<Note>().n(), n);
  EXPECT_EQ(Await(echo_.Ask<Note>(MakeNote(5))).n(), 5);
}

TEST_F(FaultsTest, CongestedReceiverSlowsItsRemoteSenders) {
  b_.remote->Serve("slow", [](const std::string&, std::string_view, Message) {
    return Receipt::Congested(3);
  });
  const Channel channel = a_.remote->OpenChannel("b:1", "slow");
  EXPECT_TRUE(Eventually(
      [&] { return channel.Send("key", Message::Of(Note())).delay_us == 9; }));
  EXPECT_EQ(echo_.Deliver(Message::Of(Note())).delay_us, 0);
}

TEST_F(FaultsTest, BreakTellsWrittenAsksFromUnwrittenOnes) {
  Future<Message> written = a_.At(b_, far_.ref()).Ask(Note(), kPatience);
  far_.Expect<Note>();
  a_.system.events().Subscribe<DeadLetter>(near_.ref());
  network_.Cut("a:1", "b:1");
  // The first fills a frame, and only one frame is written at a time.
  echo_.Tell(MakeNote(1, kFullFrameBytes));
  Future<Message> unwritten = echo_.Ask(MakeNote(2), kPatience);
  network_.Disconnect("a:1", "b:1");
  EXPECT_THAT(AwaitError(std::move(written)),
              FailedWith(Outcome::kUnknown, "lost the connection to b:1"));
  EXPECT_THAT(AwaitError(std::move(unwritten)),
              FailedWith(Outcome::kNotDelivered, "b:1"));
  while (near_.Expect<DeadLetter>().message->As<Note>()->n() != 2) {
  }
}

TEST_F(FaultsTest, ReconnectsNeverReorderOrRepeat) {
  const AnyRef far = a_.At(b_, far_.ref());
  std::mt19937 random(1);
  constexpr int kSent = 20'000;
  for (int n = 0; n < kSent; ++n) {
    far.Tell(MakeNote(n));
    if (random() % 500 == 0) network_.Disconnect("a:1", "b:1");
  }
  ASSERT_TRUE(Eventually([&] { return echo_.Ask(Note()).Wait().ok(); }));
  far.Tell(MakeNote(kSent));
  for (int64_t last = -1; last != kSent;) {
    const int64_t n = far_.Expect<Note>().n();
    ASSERT_GT(n, std::exchange(last, n));
  }
}

TEST_F(FaultsTest, WatchSurvivesAPartition) {
  Future<Done> stopped = echo_.WhenStopped(kPatience);
  Await(echo_.Ask(Note()));
  Partition();
  Await(b_.echo.StopGracefully());
  EXPECT_FALSE(stopped.Ready());
  network_.HealAll();
  Await(std::move(stopped));
}

TEST_F(FaultsTest, ReconnectAloneTerminatesNothing) {
  Future<Done> stopped = echo_.WhenStopped(kPatience);
  Await(echo_.Ask(Note()));
  network_.Disconnect("a:1", "b:1");
  ASSERT_TRUE(Eventually([&] { return echo_.Ask(Note()).Wait().ok(); }));
  EXPECT_FALSE(stopped.Ready());
  a_.remote->DeclareGone("b:1");
  EXPECT_TRUE(stopped.Ready());
}

TEST_F(FaultsTest, WatchEndsWhenTheNodeStaysOutOfReach) {
  const Node impatient(network_.MakeTransport("c:1"),
                       {.watch_timeout = std::chrono::milliseconds(100)});
  EXPECT_TRUE(impatient.At("nowhere:1", "/user/echo")
                  .WhenStopped(kPatience)
                  .Wait()
                  .ok());
}

TEST_F(FaultsTest, AWatchWithNoTimeoutEndsOnlyWithItsActor) {
  const Node patient(network_.MakeTransport("c:1"),
                     {.watch_timeout = kForever});
  const AnyRef echo = patient.At(b_, b_.echo);
  Future<Done> stopped = echo.WhenStopped(kPatience);
  const AnyRef nowhere = patient.At("nowhere:1", "/user/echo");
  Future<Done> lost = nowhere.WhenStopped(kForever);
  // The watch's first attempt has failed by the time that these have.
  for (int i = 0; i < 2; ++i) EXPECT_FALSE(nowhere.Ask(Note()).Wait().ok());
  EXPECT_FALSE(lost.Ready());
  EXPECT_FALSE(stopped.Ready());
  b_.echo.Stop();
  Await(std::move(stopped));
}

TEST_F(FaultsTest, AMemoryTransportRefusesABadAddress) {
  testkit::TestSystem system;
  EXPECT_THAT(
      Remote::Start(system, network_.MakeTransport("c")).status().ToString(),
      testing::HasSubstr("'c' has no port"));
}

TEST_F(FaultsTest, DeployedActorRunsThereAndIsRestartedFromHere) {
  const AnyRef child = Deploy();
  EXPECT_EQ(Command(child, "count")->n(), 1);
  near_.Send(child, Note());
  near_.Expect<Note>();
  EXPECT_THAT(near_.sender().Path(),
              testing::MatchesRegex("troupe://test@b:1/remote/.*/child#.*"));
  EXPECT_THAT(Command(child, "throw").status(),
              FailedWith(Outcome::kUnknown, "boom"));
  EXPECT_EQ(Command(child, "count")->n(), 1);

  child.Stop();
  EXPECT_TRUE(Eventually(
      [&] { return b_.system.Select("/remote/*").Matches().empty(); }));
}

TEST_F(FaultsTest, ParentResumesOrStopsADeployedActor) {
  int failures = 0;
  const AnyRef child =
      Deploy(Supervision{.decide = [&](const std::exception& cause) {
        EXPECT_STREQ(cause.what(), "boom");
        return ++failures == 1 ? Directive::kResume : Directive::kStop;
      }});
  EXPECT_EQ(Command(child, "count")->n(), 1);
  EXPECT_FALSE(Command(child, "throw").ok());
  EXPECT_EQ(Command(child, "count")->n(), 2);
  EXPECT_FALSE(Command(child, "throw").ok());
  near_.ExpectTerminated(child);
}

TEST_F(FaultsTest, DeploymentWaitsOutAPartitionAndDrainsOnAPill) {
  Partition();
  const AnyRef child = Deploy();
  for (int n = 0; n < 100; ++n) near_.Send(child, MakeNote(n));
  child.Tell(PoisonPill{});
  network_.HealAll();
  EXPECT_EQ(near_.ExpectMany<Note>(100).back().n(), 99);
  near_.ExpectTerminated(child);
}

TEST_F(FaultsTest, UnknownTypeIsNotDeployed) {
  near_.ExpectTerminated(Deploy({}, "typo"));
  EXPECT_THAT(a_.system.Logs(),
              Contains(HasSubstr("could not be deployed: no such type")));
}

// A peer that writes whatever frames a test makes up.
class FakePeer final : public StreamHandler {
 public:
  explicit FakePeer(AnyRef events) : events_(std::move(events)) {}

  void OnOpen(std::shared_ptr<Stream>) override {}
  void OnFrame(std::span<const std::string_view> pieces) override {
    v1::Batch batch;
    if (!remote_internal::FrameReader(pieces, batch).ok()) return;
    events_.Tell(batch.has_hello() ? "hello " + batch.hello().refusal()
                                   : "frame");
  }
  void OnWritten() override {}
  void OnClosed(const absl::Status&) override { events_.Tell("closed"); }

 private:
  const AnyRef events_;
};

class BadPeerTest : public FaultsTest {
 protected:
  BadPeerTest() {
    transport_
        ->Start(a_.system, 0,
                [](Lane) { return std::make_shared<FakePeer>(AnyRef()); })
        .value();
  }

  std::string Connect(uint32_t version) {
    stream_ = transport_->Dial("b:1", Lane::kData,
                               std::make_shared<FakePeer>(near_.ref()));
    FrameWriter writer;
    v1::Hello& hello = *writer.batch().mutable_hello();
    hello.set_protocol_version(version);
    hello.set_cluster("test");
    hello.set_address("fake:1");
    stream_->Write(std::move(writer).Finish());
    return near_.Expect<std::string>();
  }

  // One empty message of each type, for `far_` or a service.
  void Send(const std::vector<std::string>& types, uint64_t session = 1,
            const std::string& service = "") {
    FrameWriter writer;
    writer.batch().mutable_session()->set_number(session);
    writer.batch().set_forget_names(true);
    writer.batch().add_names(service.empty() ? far_.ref().Path() : service);
    for (const std::string& type : types) {
      writer.batch().add_names(type);
      writer.AddHead(
          {.target = 1,
           .type = static_cast<uint32_t>(writer.batch().names_size())});
    }
    stream_->Write(std::move(writer).Finish());
  }

  const std::unique_ptr<Transport> transport_ =
      network_.MakeTransport("fake:1");
  std::shared_ptr<Stream> stream_;
};

TEST_F(BadPeerTest, OtherProtocolVersionIsRefused) {
  EXPECT_EQ(Connect(2), "hello protocol version 2 cannot talk to version 1");
}

TEST_F(BadPeerTest, UnknownTypeFailsAlone) {
  Connect(1);
  Send({"from.the.Future", "troupe.test.Note"});
  far_.Expect<Note>();
  EXPECT_THAT(b_.system.Logs(),
              Contains(HasSubstr(
                  "does not know the type from.the.Future that fake:1 sent")));
}

TEST_F(BadPeerTest, LateFrameOfAnEarlierSessionIsADeadLetter) {
  Connect(1);
  const std::shared_ptr<Stream> earlier = stream_;
  Connect(1);
  Send({"troupe.test.Note"}, 2);
  far_.Expect<Note>();
  stream_ = earlier;
  Send({"troupe.test.Note"}, 1);
  EXPECT_EQ(near_.Expect<std::string>(), "closed");
  EXPECT_EQ(b_.system.DeadLetters(DeadLetterReason::kUnreachable), 1);
  far_.ExpectNothing();
}

TEST_F(BadPeerTest, AnswerToANewSessionUsesItsConnection) {
  const AnyRef fake = b_.At("fake:1", "/user/a");
  b_.remote->Serve(
      "answer", [fake](const std::string&, std::string_view, Message message) {
        return fake.Deliver(std::move(message));
      });
  for (uint64_t session = 1; session <= 2; ++session) {
    Connect(1);
    Send({"troupe.test.Note"}, session, "answer");
    std::vector<std::string> events = near_.ExpectMany<std::string>(session);
    std::erase(events, "closed");
    EXPECT_THAT(events, testing::ElementsAre("frame"));
  }
  EXPECT_EQ(b_.system.DeadLetters(), 0);
}

TEST_F(BadPeerTest, UnansweredWatchIsAskedAgain) {
  Connect(1);
  const Future<Done> stopped =
      b_.At("fake:1", "/user/a").WhenStopped(kPatience);
  EXPECT_THAT(near_.ExpectMany<std::string>(2), testing::Each("frame"));
  EXPECT_FALSE(stopped.Ready());
}

TEST_F(BadPeerTest, MalformedFrameClosesOnlyItsStream) {
  const remote_internal::Head heads[] = {
      {.target = 9},
      {.target = 0},
      {.target = 1, .message_bytes = 5},
      {.flags = v1::ENVELOPE_FLAG_ASK, .target = 1}};
  for (const remote_internal::Head& head : heads) {
    Connect(1);
    FrameWriter writer;
    writer.batch().add_names("/user/echo");
    writer.AddHead(head);
    stream_->Write(std::move(writer).Finish());
    EXPECT_EQ(near_.Expect<std::string>(), "closed");
  }
  EXPECT_EQ(Await(echo_.Ask<Note>(MakeNote(1))).n(), 1);
}

TEST(FrameTest, IsPlainProtobufAndReadsHoweverItIsCut) {
  const std::string payload = MakeNote(5, 100).SerializeAsString();
  FrameWriter writer;
  writer.AddHead(
      {.target = 1, .message_bytes = static_cast<uint32_t>(payload.size())});
  writer.payloads().Append(payload);
  std::string bytes;
  for (const Chunk& chunk : std::move(writer).Finish())
    bytes.append(chunk.bytes.get(), chunk.size);
  v1::Frame plain;
  ASSERT_TRUE(plain.ParseFromString(bytes));
  EXPECT_EQ(plain.payloads(), payload);

  v1::Batch batch;
  for (size_t cut = 0; cut < bytes.size(); ++cut) {
    const std::string_view pieces[] = {std::string_view(bytes).substr(0, cut),
                                       std::string_view(bytes).substr(cut)};
    EXPECT_FALSE(
        remote_internal::FrameReader(std::span(pieces, 1), batch).ok());
    remote_internal::FrameReader reader(pieces, batch);
    ASSERT_TRUE(reader.ok());
    Note note;
    ASSERT_TRUE(
        reader.payloads().Parse(reader.NextHead()->message_bytes, note));
    EXPECT_EQ(note.SerializeAsString(), payload);
  }
}

}  // namespace
}  // namespace troupe::test
