// The public gRPC services, as other programs use them.
#include <gmock/gmock.h>

#include <deque>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "grpc/health/v1/health.grpc.pb.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/grpcpp.h"
#include "tests/common/usage.h"
#include "tests/system/client/calls.h"
#include "tests/system/harness/daemon.h"
#include "troupe/demo/demo.pb.h"
#include "troupe/remote/internal/client_channel.h"
#include "troupe/v1/gateway.grpc.pb.h"

namespace troupe::test {
namespace {

using ::testing::HasSubstr;
using Health = grpc::health::v1::HealthCheckResponse;

constexpr char kFile[] = R"(
actors: {echo: {type: troupe.demo.Echo}}
entities: {counter: {type: troupe.demo.Counter, shards: 4}}
)";

class GrpcTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(cluster_.Start());
    context_.set_deadline(std::chrono::system_clock::now() +
                          std::chrono::minutes(2));
  }

  int64_t PeakMebibytes() { return PeakResidentBytes(node_.pid()) >> 20; }

  TestCluster cluster_{kFile, 1};
  Daemon& node_ = cluster_[0];
  const std::shared_ptr<grpc::Channel> channel_ =
      client_internal::ChannelTo(node_.address(), {}).value();
  grpc::ClientContext context_;
};

TEST_F(GrpcTest, ThePythonExampleRuns) {
  const Finished run = RunProgram(
      {"env", "PYTHONPATH=" TROUPE_BINARY_DIR "/examples/python",
       TROUPE_GRPC_PYTHON, "-B", TROUPE_SOURCE_DIR "/examples/python/client.py",
       node_.address()});
  EXPECT_EQ(run.code, 0) << run.err;
  EXPECT_EQ(
      run.out,
      "alice has 2\nnews: {\"text\":\"hello\"}\nNOT_FOUND not-delivered\n");
}

TEST_F(GrpcTest, HealthFollowsReadiness) {
  ASSERT_EQ(node_.Stop(), 0);
  node_.options().overrides = {"node.drain=1h", "node.shutdown_timeout=2h"};
  ASSERT_TRUE(cluster_.Start());
  const auto stub = grpc::health::v1::Health::NewStub(channel_);
  grpc::health::v1::HealthCheckRequest request;
  const auto watch = stub->Watch(&context_, request);
  Health health;
  ASSERT_TRUE(watch->Read(&health));
  EXPECT_EQ(health.status(), Health::SERVING);
  node_.Signal(SIGTERM);
  ASSERT_TRUE(watch->Read(&health));
  EXPECT_EQ(health.status(), Health::NOT_SERVING);

  grpc::ClientContext other;
  request.set_service("other");
  EXPECT_EQ(stub->Check(&other, request, &health).error_code(),
            grpc::NOT_FOUND);
  node_.Kill();
}

TEST_F(GrpcTest, ReflectionDescribesTheGateway) {
  // A request whose fourth field names a symbol.
  const std::string symbol = "troupe.v1.Gateway";
  grpc::Slice bytes(std::string{'\x22', static_cast<char>(symbol.size())} +
                    symbol);
  grpc::CompletionQueue queue;
  const auto call = grpc::GenericStub(channel_).PrepareUnaryCall(
      &context_,
      "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
      grpc::ByteBuffer(&bytes, 1), &queue);
  grpc::ByteBuffer reply;
  grpc::Status status;
  call->StartCall();
  call->Finish(&reply, &status, this);
  void* tag = nullptr;
  bool ok = false;
  ASSERT_TRUE(queue.Next(&tag, &ok));
  ASSERT_TRUE(status.ok()) << status.error_message();
  ASSERT_TRUE(reply.DumpToSingleSlice(&bytes).ok());
  EXPECT_THAT(std::string(bytes.begin(), bytes.end()),
              HasSubstr("SubscribeRequest"));
}

TEST_F(GrpcTest, ASubscriberThatDoesNotReadMissesMessagesAndIsTold) {
  v1::SubscribeRequest request;
  request.set_topic("flood");
  const auto stream =
      v1::Gateway::NewStub(channel_)->Subscribe(&context_, request);
  v1::Publication item;
  ASSERT_TRUE(stream->Read(&item));

  constexpr int kSent = 400;
  demo::Ping ping;
  ping.set_text(std::string(1 << 20, 'x'));
  v1::SendRequest publish;
  publish.set_target("/topic/flood");
  publish.mutable_message()->set_type("troupe.demo.Ping");
  publish.mutable_message()->set_binary(ping.SerializeAsString());
  const auto publisher = v1::Gateway::NewStub(
      client_internal::ChannelTo(node_.address(), {}).value());
  const auto send = [&] {
    grpc::ClientContext context;
    v1::Payload done;
    return publisher->Ask(&context, publish, &done).ok();
  };
  int taken = 0;
  for (int i = 0; i < kSent; ++i) taken += send() ? 1 : 0;
  EXPECT_LT(PeakMebibytes(), kSent / 2);

  // A message that finds room brings the count.
  publish.mutable_message()->set_binary("");
  uint64_t missed = 0;
  for (int i = 0; i < taken; ++i) {
    ASSERT_TRUE(stream->Read(&item));
    missed += item.missed();
  }
  ASSERT_TRUE(send());
  ASSERT_TRUE(stream->Read(&item));
  EXPECT_EQ(missed + item.missed(), kSent - taken);
  EXPECT_LT(taken, kSent / 2);
}

TEST_F(GrpcTest, ASessionThatDoesNotReadIsSlowed) {
  constexpr int kAsks = 400;
  demo::Ping ping;
  ping.set_text(std::string(1 << 20, 'x'));
  v1::Calls calls;
  AddCall(calls, v1::Calls::ASK, "/user/echo", ping).set_timeout_ms(100'000);
  const auto stream = v1::Gateway::NewStub(channel_)->Session(&context_);
  auto writing = std::async(std::launch::async, [&] {
    for (int i = 0; i < kAsks; ++i) stream->Write(calls);
    stream->WritesDone();
  });
  EXPECT_EQ(writing.wait_for(std::chrono::seconds(2)),
            std::future_status::timeout);
  EXPECT_TRUE(node_.Ask<demo::Pong>("/user/echo", demo::Ping()).ok());

  EXPECT_LT(PeakMebibytes(), kAsks / 3);

  // Slowly: for a fast client gRPC widens its window, as far as its own limit.
  int answered = 0;
  for (v1::Answers answers; stream->Read(&answers);) {
    const int replies = answers.replies().calls_size();
    answered += replies;
    std::this_thread::sleep_for(replies * std::chrono::milliseconds(5));
  }
  writing.get();
  EXPECT_EQ(answered, kAsks);
  EXPECT_TRUE(stream->Finish().ok());
  EXPECT_LT(PeakMebibytes(), kAsks / 2);
}

TEST_F(GrpcTest, RepliesThatNobodyReadsAreBoundedAndGivenUp) {
  const auto echo_of = [](size_t bytes) {
    demo::Ping ping;
    ping.set_text(std::string(bytes, 'x'));
    v1::SendRequest request;
    request.set_target("/user/echo");
    request.mutable_message()->set_type("troupe.demo.Ping");
    request.mutable_message()->set_binary(ping.SerializeAsString());
    request.mutable_timeout()->set_seconds(60);
    return request;
  };
  const auto ask = [&](size_t bytes) {
    grpc::ClientContext context;
    v1::Payload reply;
    return v1::Gateway::NewStub(channel_)
        ->Ask(&context, echo_of(bytes), &reply)
        .error_code();
  };
  // Its window is too small for a reply that is not being read.
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  grpc::TemplatedGenericStub<v1::SendRequest, v1::Payload> stub(
      grpc::CreateCustomChannel(node_.address(),
                                grpc::InsecureChannelCredentials(), arguments));
  grpc::CompletionQueue queue;
  const auto await = [&] {
    void* tag = nullptr;
    bool ok = false;
    return queue.Next(&tag, &ok) && ok;
  };
  const v1::SendRequest large = echo_of(15 << 20);
  std::deque<grpc::ClientContext> contexts;
  std::vector<std::unique_ptr<
      grpc::ClientAsyncReaderWriter<v1::SendRequest, v1::Payload>>>
      unread;
  while (ask(100'000) != grpc::RESOURCE_EXHAUSTED) {
    ASSERT_LT(unread.size(), 60);
    unread.push_back(stub.PrepareCall(&contexts.emplace_back(),
                                      "/troupe.v1.Gateway/Ask", &queue));
    unread.back()->StartCall(this);
    ASSERT_TRUE(await());
    unread.back()->WriteLast(large, {}, this);
    ASSERT_TRUE(await());
  }
  EXPECT_EQ(ask(100), grpc::OK);
  EXPECT_TRUE(Eventually([&] { return ask(100'000) == grpc::OK; }));
}

TEST_F(GrpcTest, SubscriptionsThatWaitForAMemberSlowTheirSession) {
  Daemon& other = cluster_.Add();
  ASSERT_TRUE(cluster_.Start());
  constexpr uint64_t kInBatch = 1000;
  v1::Calls calls;
  for (uint64_t i = 0; i < kInBatch; ++i) {
    AddCall(calls, v1::Calls::SUBSCRIBE, "", demo::Get())
        .mutable_subscription()
        ->set_topic("news");
  }
  other.Signal(SIGSTOP);
  const auto stream = v1::Gateway::NewStub(channel_)->Session(&context_);
  for (int i = 0; i < 4; ++i) ASSERT_TRUE(stream->Write(calls));
  uint64_t answered = 0;
  for (v1::Answers answers; answered < 4 * kInBatch;) {
    ASSERT_TRUE(stream->Read(&answers));
    answered += answers.replies().calls_size() + answers.errors_size();
    ASSERT_LE(answers.taken(), answered + 2 * kInBatch);
  }
  other.Kill();
}

TEST_F(GrpcTest, TheSubscribeCommandPrintsWhatArrives) {
  auto listening = std::async(std::launch::async, [&] {
    return node_.Command({"subscribe", "a b", "--count", "2", "--json"});
  });
  demo::Ping ping;
  ping.set_text("line\none");
  ASSERT_TRUE(Eventually([&] {
    return node_.Ask<google::protobuf::Empty>("/topic/a%20b", ping).ok();
  }));
  ASSERT_TRUE(node_.Tell("/topic/a%20b", demo::Get()).ok());
  const Finished run = listening.get();
  EXPECT_EQ(run.code, 0) << run.err;
  EXPECT_EQ(run.out,
            R"({"type":"troupe.demo.Ping","message":{"text":"line\none"}})"
            "\n"
            R"({"type":"troupe.demo.Get","message":{}})"
            "\n");
  EXPECT_EQ(node_.Command({"subscribe", ""}).code, 2);
  EXPECT_THAT(node_.Command({"subscribe", "a", "--group", "\t"}).err,
              HasSubstr("the group"));
  EXPECT_THAT(Troupe({"subscribe", "a", "--node", node_.http_address()}).err,
              HasSubstr("`listen` address"));
}

}  // namespace
}  // namespace troupe::test
