// Each end of a session, against another end that the test plays.
#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "grpcpp/grpcpp.h"
#include "node/demo/demo_types.h"
#include "tests/common/relay.h"
#include "tests/system/client/calls.h"
#include "tests/system/harness/support.h"
#include "troupe/core/check.h"
#include "troupe/core/context.h"
#include "troupe/core/metrics.h"
#include "troupe/core/mutex.h"
#include "troupe/node/node.h"
#include "troupe/remote/cluster_client.h"
#include "troupe/remote/internal/client_channel.h"
#include "troupe/v1/gateway.grpc.pb.h"

namespace troupe::test {
namespace {

using std::chrono::milliseconds;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr char kTraceparent[] =
    "00-000102030405060708090a0b0c0d0e0f-0102030405060708-01";

// Keeps what it is sent, for the test to answer.
class Desk final : public Recipient {
 public:
  explicit Desk(const ActorSystem& system) : system_(system.Share()) {}

  Receipt Deliver(Message message) override {
    Lock lock(mutex_);
    mail_.push_back(std::move(message));
    return Receipt::Congested(load);
  }
  std::string Path() const override { return "/user/desk"; }
  ActorSystem* System() const override { return system_.get(); }

  Message Next() {
    Message next;
    TROUPE_CHECK(Eventually([&] {
      Lock lock(mutex_);
      if (mail_.empty()) return false;
      next = std::move(mail_.front());
      mail_.pop_front();
      return true;
    }));
    return next;
  }

  void Clear() {
    Lock lock(mutex_);
    mail_.clear();
  }

  std::atomic<size_t> load = 0;

 private:
  const std::shared_ptr<ActorSystem> system_;
  Mutex mutex_;
  std::deque<Message> mail_;
};

class SessionTest : public ::testing::Test {
 protected:
  SessionTest() {
    node_->system().Mount("/user/desk", [desk = AnyRef(desk_)](
                                            std::string_view) { return desk; });
    context_.set_deadline(std::chrono::system_clock::now() + 2 * kPatience);
  }
  ~SessionTest() override {
    context_.TryCancel();
    node_ = nullptr;
    desk_->Clear();
  }

  std::unique_ptr<Node> StartNode() {
    Config config;
    config.name = "test";
    config.shutdown_timeout = std::chrono::seconds(8);
    config.listen = Loopback(ReservePorts());
    config.cluster.data_dir = folder_.Path("data");
    std::unique_ptr<Node> node =
        Node::Start(config, demo::DemoTypes(), {.log = [](const LogRecord&) {}})
            .value();
    EXPECT_EQ(node->cluster().AwaitReady(kPatience), absl::OkStatus());
    return node;
  }

  // Reads until the node writes what `wanted` is true of.
  template <class Stream, class Wanted>
  static v1::Answers ReadUntil(Stream& stream, Wanted wanted) {
    v1::Answers answers;
    do {
      TROUPE_CHECK(stream->Read(&answers));
    } while (!wanted(answers));
    return answers;
  }

  const TempDir folder_;
  std::unique_ptr<Node> node_ = StartNode();
  const RefPtr<Desk> desk_ = MakeRef<Desk>(node_->system());
  const std::unique_ptr<v1::Gateway::Stub> stub_ = v1::Gateway::NewStub(
      client_internal::ChannelTo(node_->address(), {}).value());
  grpc::ClientContext context_;
};

TEST_F(SessionTest, TakesATraceFromTheMetadata) {
  v1::SendRequest request;
  request.set_target("/user/desk");
  request.mutable_message()->set_type("troupe.demo.Get");
  context_.AddMetadata("traceparent", kTraceparent);
  context_.AddMetadata("tracestate", "a=b");
  google::protobuf::Empty told;
  ASSERT_TRUE(stub_->Tell(&context_, request, &told).ok());
  const Message message = desk_->Next();
  ASSERT_NE(message.context(), nullptr);
  EXPECT_EQ(message.context()->trace, TraceContext::Parse(kTraceparent, "a=b"));
}

TEST_F(SessionTest, EachCallKeepsItsOwnKeyAndAnswersKeepTheirOrder) {
  ActorSystem system;
  const ClusterClient client =
      ClusterClient::Start(system, {{node_->address()}}).value();
  const AnyRef desk = client.At("/user/desk");
  constexpr int kAsks = 300;
  const auto key = [](int i) { return i % 5 == 0 ? std::to_string(i) : ""; };
  std::vector<int> ended;
  std::promise<void> all_ended;
  for (int i = 0; i < kAsks; ++i) {
    desk.Ask(Idempotent(key(i), demo::Get()), kPatience)
        .Then([&, i](const absl::StatusOr<Message>& reply) {
          EXPECT_EQ(reply.ok(), i % 3 != 0) << i;
          EXPECT_TRUE(!reply.ok() || reply->Is<demo::Pong>() == (i % 3 == 1));
          ended.push_back(i);
          if (ended.size() == kAsks) all_ended.set_value();
        });
  }
  std::vector<AnyRef> askers;
  for (int i = 0; i < kAsks; ++i) {
    Message ask = desk_->Next();
    EXPECT_EQ(ask.TakeContext().idempotency_key, key(i));
    askers.push_back(ask.sender());
  }
  for (int i = 0; i < kAsks; ++i) {
    askers[i].Tell(i % 3 == 0   ? Message::Of(Failure{absl::AbortedError("no")})
                   : i % 3 == 1 ? Message::Of(demo::Pong())
                                : Message::Of(demo::Count()));
  }
  all_ended.get_future().wait();
  EXPECT_TRUE(std::ranges::is_sorted(ended));
}

TEST_F(SessionTest, ASlowAskOutlastsThousandsOfCalls) {
  ActorSystem system;
  const ClusterClient client =
      ClusterClient::Start(system, {{node_->address()}}).value();
  const AnyRef desk = client.At("/user/desk");
  Future<Message> slow = desk.Ask(demo::Get(), kPatience);
  const AnyRef asker = desk_->Next().sender();
  for (int i = 0; i < 20'000; ++i) ASSERT_TRUE(desk.Tell(demo::Get()));
  EXPECT_TRUE(absl::IsNotFound(
      client.At("/user/nobody").Ask(demo::Get(), kPatience).Wait().status()));
  asker.Tell(demo::Pong());
  EXPECT_EQ(slow.Wait().status(), absl::OkStatus());
}

// Otherwise a client would get only 64 KiB in each of its round trips.
TEST_F(SessionTest, AClientTakesMegabytesBeforeTheNodeHearsBack) {
  TcpRelay relay(node_->address());
  ActorSystem system;
  const ClusterClient client =
      ClusterClient::Start(system, {{relay.address()}}).value();
  std::vector<Future<Message>> asks;
  std::vector<AnyRef> askers;
  for (int i = 0; i < 33; ++i) {
    asks.push_back(client.At("/user/desk").Ask(demo::Get(), kPatience));
    askers.push_back(desk_->Next().sender());
  }
  relay.HoldFromCaller();
  demo::Pong pong;
  pong.set_text(std::string(64 << 10, 'x'));
  for (const AnyRef& asker : askers) asker.Tell(pong);
  for (Future<Message>& ask : asks)
    ASSERT_EQ(ask.Wait().status(), absl::OkStatus());
}

TEST_F(SessionTest, ClientsShareASystemWithEachOtherAndWithANode) {
  ActorSystem system;
  for (ActorSystem* host : {&system, &node_->system()}) {
    std::deque<ClusterClient> clients;
    for (int i = 0; i < 3; ++i)
      clients.push_back(
          ClusterClient::Start(*host, {{node_->address()}}).value());
    for (; !clients.empty(); clients.pop_front()) {
      Future<Message> ask =
          clients.front().At("/user/desk").Ask(demo::Get(), kPatience);
      desk_->Next().sender().Tell(demo::Pong());
      EXPECT_EQ(ask.Wait().status(), absl::OkStatus());
    }
  }
}

TEST_F(SessionTest, AClientThatOutlivesItsSystemStillSends) {
  ActorSystem system;
  const ClusterClient client =
      ClusterClient::Start(system, {{node_->address()}}).value();
  client.At("/user/desk").Tell(demo::Get());
  ASSERT_EQ(system.Shutdown(), absl::OkStatus());
  client.At("/user/desk").Tell(demo::Ping());
  EXPECT_TRUE(desk_->Next().Is<demo::Get>());
  EXPECT_TRUE(desk_->Next().Is<demo::Ping>());
}

TEST_F(SessionTest, AClientNeedsNoWorkerToSendItsLastMail) {
  struct LastMail : Runnable {
    virtual ~LastMail() = default;
    void Run() override {
      ClusterClient::Start(*system, {{contact}})
          ->At("/user/desk")
          .Tell(demo::Get());
    }
    std::string contact;
    ActorSystem* system = nullptr;
  } job;
  job.contact = node_->address();
  for (const bool manual : {false, true}) {
    ActorSystem system(
        {.dispatcher = {.parallelism_max = 1}, .manual = manual});
    job.system = &system;
    manual ? job.Run() : system.Post(&job);
    EXPECT_TRUE(desk_->Next().Is<demo::Get>());
    EXPECT_EQ(system.DeadLetters(), 0);
  }
}

TEST_F(SessionTest, AnAskThatGetsNoAnswerEndsAloneAndFreesItsPlace) {
  v1::Calls calls;
  AddCall(calls, v1::Calls::ASK, "/user/desk", demo::Get()).set_timeout_ms(50);
  AddCall(calls, v1::Calls::ASK, "/user/desk", demo::Get())
      .set_timeout_ms(100'000);
  const auto stream = stub_->Session(&context_);
  stream->WriteLast(calls, {});
  const AnyRef late = desk_->Next().sender();
  const v1::CallError error = ReadUntil(stream, [](const v1::Answers& answers) {
                                return !answers.errors().empty();
                              }).errors(0);
  EXPECT_EQ(error.call(), 1);
  EXPECT_EQ(error.code(), grpc::DEADLINE_EXCEEDED);
  EXPECT_EQ(error.outcome(), v1::CallError::UNKNOWN);
  EXPECT_THAT(error.message(), HasSubstr("/user/desk did not answer"));
  EXPECT_FALSE(late.Tell(demo::Pong()));

  desk_->Next().sender().Tell(demo::Pong());
  EXPECT_THAT(ReadUntil(stream, std::mem_fn(&v1::Answers::has_replies))
                  .replies()
                  .calls(),
              ElementsAre(2));
  EXPECT_TRUE(stream->Finish().ok());
  const auto metrics = node_->system().metrics().Collect();
  EXPECT_EQ(std::ranges::find(metrics, "troupe_gateway_calls_in_flight",
                              &Metric::name)
                ->value,
            0);
}

TEST_F(SessionTest, AMalformedBatchEndsItsStream) {
  const struct {
    void (*spoil)(v1::Calls&);
    const char* cause;
  } cases[] = {
      {[](v1::Calls& calls) { calls.add_id_sizes(0); }, "differ in length"},
      {[](v1::Calls& calls) { calls.set_form_indexes(0, 1); }, "lacks"},
      {[](v1::Calls& calls) {
         calls.set_id_sizes(0, 1);
         calls.set_message_sizes(0, UINT32_MAX);
       },
       "do not add up"},
      {[](v1::Calls& calls) {
         while (calls.form_indexes_size() <= 10'000) calls.add_form_indexes(0);
       },
       "at most 10000"},
      {[](v1::Calls& calls) { calls.mutable_forms(0)->set_target("\xFF"); },
       "UTF-8"},
      {[](v1::Calls& calls) {
         while (calls.forms_size() < 60'000) calls.add_forms();
       },
       "not a valid"},
  };
  for (const auto& [spoil, cause] : cases) {
    v1::Calls calls;
    AddCall(calls, v1::Calls::TELL, "/user/desk", demo::Get());
    spoil(calls);
    grpc::ClientContext context;
    const auto stream = stub_->Session(&context);
    stream->Write(calls);
    for (v1::Answers answers; stream->Read(&answers);)
      EXPECT_EQ(answers.taken(), 0);
    const grpc::Status status = stream->Finish();
    EXPECT_EQ(status.error_code(), grpc::INVALID_ARGUMENT);
    EXPECT_THAT(status.error_message(), HasSubstr(cause));
  }
}

TEST_F(SessionTest, BadNamesFailAloneAndCheaply) {
  const std::string huge(1 << 20, 'x');
  v1::Calls calls;
  AddCall(calls, v1::Calls::ASK, "/user/" + huge, demo::Get());
  AddCall(calls, v1::Calls::SUBSCRIBE, "", demo::Get())
      .mutable_subscription()
      ->set_topic(huge);
  for (int i = 0; i < 20; ++i) {
    AddCall(calls, v1::Calls::TELL, "/user/desk", demo::Get())
        .set_type("troupe.demo.Gett");
  }
  AddCall(calls, v1::Calls::TELL, "/user/desk", demo::Get());
  const auto stream = stub_->Session(&context_);
  stream->WriteLast(calls, {});
  std::vector<std::string> errors;
  for (v1::Answers answers; stream->Read(&answers);) {
    for (const v1::CallError& error : answers.errors())
      errors.push_back(error.message());
  }
  ASSERT_EQ(errors.size(), 22);
  EXPECT_THAT(errors[0], HasSubstr("at most 16384 bytes"));
  EXPECT_THAT(errors[1], HasSubstr("the topic"));
  EXPECT_THAT(errors[2], HasSubstr("did you mean"));
  EXPECT_EQ(errors.back(), "unknown message type 'troupe.demo.Gett'");
  EXPECT_TRUE(desk_->Next().Is<demo::Get>());
}

TEST_F(SessionTest, TellsAreSlowedAsTheirReceiverAsks) {
  desk_->load = 100;  // A millisecond for each.
  v1::Calls calls;
  for (int i = 0; i < 300; ++i)
    AddCall(calls, v1::Calls::TELL, "/user/desk", demo::Get());
  const auto stream = stub_->Session(&context_);
  const Instant start = BootTime();
  ASSERT_TRUE(stream->Write(calls) && stream->Write(calls));
  ReadUntil(stream,
            [](const v1::Answers& answers) { return answers.taken() == 600; });
  EXPECT_GE(BootTime() - start, milliseconds(300));
}

TEST_F(SessionTest, AClientThatMovesOnGivesUpItsShareOfAGroup) {
  v1::Calls calls;
  v1::SubscribeRequest& request =
      *AddCall(calls, v1::Calls::SUBSCRIBE, "", demo::Get())
           .mutable_subscription();
  request.set_topic("jobs");
  request.set_group("workers");
  AddCall(calls, v1::Calls::ASK, "/user/desk", demo::Get())
      .set_timeout_ms(100'000);
  const auto stream = stub_->Session(&context_);
  ASSERT_TRUE(stream->Write(calls));
  ReadUntil(stream, std::mem_fn(&v1::Answers::has_replies));
  const AnyRef groups = node_->system().Resolve("/topic/jobs/groups").value();
  const auto share = [&] {
    return groups.Ask(demo::Get(), kPatience).Wait().status();
  };
  EXPECT_EQ(share(), absl::OkStatus());

  // The ask keeps the stream open.
  stream->WritesDone();
  EXPECT_TRUE(Eventually([&] { return absl::IsNotFound(share()); }));
  EXPECT_TRUE(desk_->Next().sender().Tell(demo::Pong()));
}

TEST_F(SessionTest, ANodeStopsWhileSessionsAreOpenAndAsksWait) {
  std::deque<grpc::ClientContext> contexts(100);
  std::vector<decltype(stub_->Session(&context_))> idle;
  for (grpc::ClientContext& context : contexts) {
    idle.push_back(stub_->Session(&context));
    ReadUntil(idle.back(), [](const v1::Answers&) { return true; });
  }
  v1::Calls calls;
  AddCall(calls, v1::Calls::ASK, "/user/desk", demo::Get())
      .set_timeout_ms(3'000'000);
  const auto stream = stub_->Session(&context_);
  ASSERT_TRUE(stream->Write(calls));
  auto unary = std::async(std::launch::async, [&] {
    grpc::ClientContext context;
    v1::SendRequest request;
    request.set_target("/user/desk");
    request.mutable_message()->set_type("troupe.demo.Get");
    request.mutable_timeout()->set_seconds(3000);
    v1::Payload reply;
    return stub_->Ask(&context, request, &reply);
  });
  const AnyRef askers[] = {desk_->Next().sender(), desk_->Next().sender()};
  node_ = nullptr;
  EXPECT_FALSE(unary.get().ok());
  for (const AnyRef& asker : askers) EXPECT_FALSE(asker.Tell(demo::Pong()));
}

// Takes one session, whose stream the test then reads and writes.
class ScriptedNode final : public v1::Gateway::Service {
 public:
  using Stream = grpc::ServerReaderWriter<v1::Answers, v1::Calls>;

  explicit ScriptedNode(const std::string& address)
      : server_(
            grpc::ServerBuilder()
                .AddListeningPort(address, grpc::InsecureServerCredentials())
                .RegisterService(this)
                .BuildAndStart()) {}
  ~ScriptedNode() override {
    ending_.set_value();
    server_->Shutdown(std::chrono::system_clock::now());
  }

  Stream& stream() { return *stream_.get(); }

  v1::Calls Read() {
    v1::Calls calls;
    EXPECT_TRUE(stream().Read(&calls));
    return calls;
  }

  // With replies to the calls up to `answered`.
  void Write(v1::Answers::State state, uint64_t taken, uint64_t answered = 0) {
    v1::Answers answers;
    answers.set_state(state);
    answers.set_taken(taken);
    answers.set_max_message_bytes(1 << 20);
    v1::Replies& replies = *answers.mutable_replies();
    replies.add_types("google.protobuf.Empty");
    for (uint64_t call = 1; call <= answered; ++call) {
      replies.add_calls(call);
      replies.add_type_indexes(0);
      replies.add_sizes(0);
    }
    EXPECT_TRUE(stream().Write(answers));
  }

 private:
  grpc::Status Session(grpc::ServerContext*, Stream* stream) override {
    opened_.set_value(stream);
    ending_.get_future().wait();
    return grpc::Status::OK;
  }

  std::promise<Stream*> opened_;
  const std::shared_future<Stream*> stream_ = opened_.get_future();
  std::promise<void> ending_;
  const std::unique_ptr<grpc::Server> server_;
};

class MoveTest : public ::testing::Test {
 protected:
  MoveTest() { old_->Write(v1::Answers::READY, 0); }
  ~MoveTest() override {
    old_.reset();
    new_.reset();
  }

  // Ends once the client has ended its side of the old session.
  void BeginMove(uint64_t taken) {
    new_.emplace(addresses_[1]);
    old_->Write(v1::Answers::UNREADY, taken);
    new_->Write(v1::Answers::READY, 0);
    v1::Calls none;
    EXPECT_FALSE(old_->stream().Read(&none));
  }
  bool AwaitMove() {
    return Eventually([&] { return client_.node() == addresses_[1]; });
  }

  const std::vector<std::string> addresses_ = {Loopback(ReservePorts()),
                                               Loopback(ReservePorts())};
  std::optional<ScriptedNode> old_{addresses_[0]};
  std::optional<ScriptedNode> new_;
  ActorSystem system_{{.log = [](const LogRecord&) {}}};
  const ClusterClient client_ =
      ClusterClient::Start(system_, {addresses_}).value();
};

TEST_F(MoveTest, ASubscriptionThatTheOldNodeConfirmsLateIsMadeAnew) {
  Future<Done> subscribed =
      client_.Subscribe("news", AnyRef(MakeRef<Desk>(system_)));
  EXPECT_EQ(old_->Read().forms(0).kind(), v1::Calls::SUBSCRIBE);
  BeginMove(/*taken=*/1);
  ASSERT_TRUE(AwaitMove());
  old_->Write(v1::Answers::UNREADY, 1, /*answered=*/1);
  EXPECT_EQ(new_->Read().forms(0).subscription().topic(), "news");
  EXPECT_FALSE(subscribed.Ready());
  new_->Write(v1::Answers::READY, 1, /*answered=*/1);
  EXPECT_EQ(subscribed.Wait().status(), absl::OkStatus());
}

TEST_F(MoveTest, ManySubscriptionsAreRenewedInBatchesThatANodeTakes) {
  constexpr int kTopics = 10'001;
  const AnyRef desk(MakeRef<Desk>(system_));
  std::vector<Future<Done>> subscribed;
  for (int i = 0; i < kTopics; ++i)
    subscribed.push_back(client_.Subscribe(std::to_string(i), desk));
  for (int read = 0; read < kTopics;) read += old_->Read().form_indexes_size();
  old_->Write(v1::Answers::READY, kTopics, /*answered=*/kTopics);
  for (Future<Done>& one : subscribed) ASSERT_TRUE(one.Wait().ok());
  BeginMove(/*taken=*/kTopics);
  for (int renewed = 0; renewed < kTopics;) {
    const int calls = new_->Read().form_indexes_size();
    ASSERT_TRUE(calls > 0 && calls <= 10'000) << calls;
    renewed += calls;
  }
}

TEST_F(MoveTest, GoesOnThoughTheOldNodeIsReadyAgain) {
  const Future<Message> unanswered =
      client_.At("/user/a").Ask(demo::Get(), 2 * kPatience);
  old_->Read();
  BeginMove(/*taken=*/0);
  old_->Write(v1::Answers::READY, 1);
  EXPECT_TRUE(AwaitMove());
}

}  // namespace
}  // namespace troupe::test
