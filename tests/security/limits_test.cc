// Each limit of docs/security.md, on a real daemon whose memory is watched.
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <sys/resource.h>

#include <list>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "tests/common/usage.h"
#include "tests/system/harness/daemon.h"
#include "tests/system/harness/raw_client.h"
#include "troupe/demo/demo.pb.h"
#include "troupe/v1/gateway.grpc.pb.h"

namespace troupe::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr size_t kMiB = 1 << 20;
constexpr char kPing[] = "/v1/ask/user/echo?type=troupe.demo.Ping";
// An entity's ask waits for as long as the node has not joined.
constexpr char kStuck[] =
    "POST /v1/ask/entity/counter/a?type=troupe.demo.Get&timeout=2m "
    "HTTP/1.1\r\n\r\n";

std::string Repeat(const std::string& text, size_t times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

std::string Head(size_t body_bytes) {
  return absl::StrCat("POST ", kPing,
                      " HTTP/1.1\r\ncontent-length: ", body_bytes, "\r\n\r\n");
}

class LimitsTest : public testing::Test {
 protected:
  // The node stays alone, and waits for a second member.
  void Start(std::vector<std::string> overrides = {}) {
    daemon_.options().overrides = std::move(overrides);
    daemon_.Start();
    ASSERT_TRUE(
        Eventually([&] { return Send({"POST", kPing}).status == 200; }));
  }

  void TearDown() override {
    EXPECT_LT(PeakResidentBytes(daemon_.pid()), memory_cap_);
    EXPECT_EQ(Send({"GET", "/healthz"}).status, 200);
  }

  // On a new connection. The status is 0 if no answer came.
  node::HttpResponse Send(const node::HttpRequest& request) const {
    const auto client =
        node::HttpClient::Connect({"127.0.0.1", port_}, kPatience);
    const node::HttpResponse none = {.status = 0};
    return client.ok() ? (*client)->Send(request, kPatience).value_or(none)
                       : none;
  }

  std::string Refusal(const std::string& bytes) const {
    const RawClient client(port_);
    client.Offer(bytes);
    return client.Read();
  }

  int64_t memory_cap_ = 256 * kMiB;
  const TempDir folder_;
  Daemon daemon_{folder_.Write("node.yaml", R"(
name: a
cluster: {min_members: 2}
gateway: {idle_timeout: 10m}
actors: {echo: {type: troupe.demo.Echo}}
entities: {counter: {type: troupe.demo.Counter}}
)")};
  const int port_ = daemon_.options().http_port;
};

TEST_F(LimitsTest, BodiesAndHeaders) {
  Start();
  const std::string chunked = absl::StrCat(
      "POST ", kPing, " HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n");
  const std::string body = "body is larger than the limit of 4MiB";
  const std::string header = "header is larger than the limit of 16KiB";
  const std::pair<std::string, std::string> cases[] = {
      {Head(4 * kMiB + 1), body},  // Before any of it has come.
      {Head(size_t{1} << 60), body},
      {chunked + Repeat("10000\r\n" + std::string(65536, ' ') + "\r\n", 65),
       body},
      {chunked + "1;" + std::string(kMiB, 'x'), header},
      {chunked + "0\r\n" + Repeat("a: b\r\n", 100'000), header},
      {"GET /" + std::string(kMiB, 'x'), header},
      {"GET /healthz HTTP/1.1\r\n" + Repeat("a: b\r\n", 2800) + "\r\n",
       header}};
  for (const auto& [bytes, cause] : cases)
    EXPECT_THAT(Refusal(bytes), HasSubstr(cause)) << bytes.substr(0, 120);
  EXPECT_EQ(Send({"POST", kPing, "{}" + std::string(4 * kMiB - 2, ' ')}).status,
            200);
  EXPECT_EQ(
      Send({"GET", "/healthz", "", {{"a", std::string(16'000, 'b')}}}).status,
      200);
}

TEST_F(LimitsTest, JsonDepth) {
  Start();
  for (const size_t depth : {65, 30'000, 600'000}) {
    for (const std::string& json :
         {Repeat("[", depth), Repeat(R"({"a":)", depth),
          R"({"text":)" + Repeat("[", depth) + Repeat("]", depth) + "}"}) {
      const node::HttpResponse answer = Send({"POST", kPing, json});
      EXPECT_EQ(answer.status, 400);
      EXPECT_THAT(answer.body, HasSubstr("deeper than the limit of 64"));
    }
  }
  EXPECT_EQ(
      Send({"POST", kPing, R"({"text":"\")" + Repeat("[", 99) + "\"}"}).status,
      200);
}

TEST_F(LimitsTest, YamlSizeDepthAndAliases) {
  Start();
  std::string bomb = "x-0: &a0 [x, x]\n";
  for (int i = 1; i < 28; ++i)
    absl::StrAppend(&bomb, "x-", i, ": &a", i, " [*a", i - 1, ", *a", i - 1,
                    "]\n");
  const std::pair<std::string, const char*> cases[] = {
      {"#" + std::string(kMiB, 'x'), "1MiB"},
      {"x-a: " + Repeat("[", 400'000), "deep"},
      {"x-a: &a [*a]", "contains itself"},
      {bomb, "100000"},
      {"x-a: &a " + std::string(kMiB / 2, 'x') + "\nx-b: [" +
           Repeat("*a, ", 9000) + "]",
       "4MiB"}};
  for (const auto& [yaml, cause] : cases) {
    const Finished check = Troupe({"check", folder_.Write("big.yaml", yaml)});
    EXPECT_EQ(check.code, 2);
    EXPECT_THAT(check.err, HasSubstr(cause));
  }
  rusage children;
  getrusage(RUSAGE_CHILDREN, &children);
  EXPECT_LT(children.ru_maxrss << 10, 256 * kMiB);
}

TEST_F(LimitsTest, FrameSize) {
  Start({"remote.max_message=64KiB"});
  const auto channel = grpc::CreateChannel(daemon_.address(),
                                           grpc::InsecureChannelCredentials());
  const auto stub = v1::Gateway::NewStub(channel);
  const auto ping = [&](size_t bytes) {
    demo::Ping message;
    message.set_text(std::string(bytes, 'x'));
    v1::SendRequest request;
    request.set_target("/user/echo");
    request.mutable_message()->set_type("troupe.demo.Ping");
    request.mutable_message()->set_binary(message.SerializeAsString());
    grpc::ClientContext context;
    v1::Payload reply;
    return stub->Ask(&context, request, &reply);
  };
  EXPECT_THAT(ping(8 * kMiB).error_message(), HasSubstr("larger than max"));
  EXPECT_TRUE(ping(60'000).ok());

  // gRPC judges a message once it has all come, or when its quota is spent.
  memory_cap_ = 768 * kMiB;
  const std::vector<grpc::Slice> slices(2000,
                                        grpc::Slice(std::string(kMiB, 0)));
  grpc::ClientContext context;
  grpc::ByteBuffer reply;
  grpc::Status status;
  grpc::CompletionQueue queue;
  const auto call = grpc::GenericStub(channel).PrepareUnaryCall(
      &context, "/troupe.v1.Gateway/Ask",
      grpc::ByteBuffer(slices.data(), slices.size()), &queue);
  call->StartCall();
  call->Finish(&reply, &status, &status);
  void* tag;
  bool ok;
  queue.Next(&tag, &ok);
  EXPECT_EQ(status.error_code(), grpc::RESOURCE_EXHAUSTED)
      << status.error_message();
  EXPECT_TRUE(ping(60'000).ok());
}

TEST_F(LimitsTest, AsksInFlight) {
  Start({"gateway.max_calls=5"});
  std::list<RawClient> callers;
  EXPECT_TRUE(Eventually([&] {
    callers.emplace_back(port_).Send(kStuck);
    return Send({"POST", kPing}).status == 429;
  }));
  EXPECT_GE(callers.size(), 5);
  EXPECT_THAT(Send({"POST", kPing}).body, HasSubstr("gateway.max_calls"));
}

TEST_F(LimitsTest, ProbesGetPastBusyIdleAndSlowClients) {
  Start({"gateway.max_connections=20"});
  std::list<RawClient> clients;
  EXPECT_TRUE(Eventually([&] {
    clients.emplace_back(port_).Send(kStuck);
    return Send({"POST", kPing}).status == 429;
  }));
  EXPECT_THAT(Send({"POST", kPing}).body, HasSubstr("20 busy connections"));
  for (int i = 0; i < 100; ++i) {
    clients.emplace_back(port_);
    clients.emplace_back(port_).Offer("GET /healthz HT");
    clients.emplace_back(port_).Offer(Head(100) + "{");
    ASSERT_EQ(Send({"GET", "/healthz"}).status, 200);
    ASSERT_THAT(Send({"GET", "/readyz"}).body, HasSubstr("this node is"));
  }
}

TEST_F(LimitsTest, CallersLeaveTheNodeDescriptorsForItsFiles) {
  constexpr int kLimit = 128;
  daemon_.options().prefix = {"prlimit", absl::StrCat("--nofile=", kLimit)};
  Start();
  EXPECT_THAT(daemon_.Log(), HasSubstr("max_connections is lowered to 12"));
  std::list<RawClient> idle;
  for (int i = 0; i < kLimit; ++i) {
    idle.emplace_back(port_);
    idle.emplace_back(daemon_.options().port);
  }
  ASSERT_TRUE(Eventually([&] {
    return daemon_.Log().find("refusing gRPC") != std::string::npos;
  }));
  EXPECT_EQ(Send({"GET", "/healthz"}).status, 200);
  EXPECT_LT(Descriptors(daemon_.pid()), kLimit * 3 / 4);
}

TEST_F(LimitsTest, ProbesGetInWhenDescriptorsRunOut) {
  Start({"cluster.min_members=1"});
  // Founding the cluster writes a file, which needs a descriptor.
  ASSERT_TRUE(daemon_.AwaitReady());
  const rlimit few = {64, 64};
  ASSERT_EQ(prlimit(daemon_.pid(), RLIMIT_NOFILE, &few, nullptr), 0);
  std::list<RawClient> idle;
  for (int i = 0; i < 100; ++i) idle.emplace_back(port_);
  EXPECT_EQ(Send({"GET", "/healthz"}).status, 200);
  idle.emplace_back(daemon_.options().port);
  idle.emplace_back(daemon_.options().port);
  idle.clear();
  EXPECT_EQ(daemon_.Command({"members"}).code, 0);
}

TEST_F(LimitsTest, UnfinishedBodiesShareOneBudget) {
  Start({"gateway.max_buffered=16MiB"});
  const std::string body = "{}" + std::string(3 * kMiB, ' ');
  std::list<RawClient> slow;
  for (int i = 0; i < 120; ++i)
    slow.emplace_back(port_).Offer(Head(body.size() + 1) + body);
  EXPECT_EQ(Send({"POST", kPing, "{}"}).status, 200);
  // They lose their share to a client that does finish.
  EXPECT_TRUE(
      Eventually([&] { return Send({"POST", kPing, body}).status == 200; }));
}

TEST_F(LimitsTest, ABodyWithNoRoomIsRefusedWithTheLimit) {
  Start({"gateway.max_buffered=1MiB"});
  const std::string body = "{}" + std::string(kMiB, ' ');
  std::list<RawClient> callers;
  node::HttpResponse answer;
  EXPECT_TRUE(Eventually([&] {
    callers.emplace_back(port_).Offer(
        absl::StrCat(std::string(kStuck, sizeof kStuck - 3),
                     "content-length: ", body.size(), "\r\n\r\n", body));
    answer = Send({"POST", kPing, body});
    return answer.status == 429;
  }));
  EXPECT_THAT(answer.body, HasSubstr("limit of 1MiB"));
}

TEST_F(LimitsTest, ACallerWithNoTokenIsRefusedBeforeItsBody) {
  Start();
  daemon_.Stop();
  daemon_.options().overrides = {absl::StrCat("gateway.token=", kToken)};
  daemon_.Start();
  ASSERT_TRUE(Eventually([&] { return daemon_.Members().ok(); }));
  EXPECT_THAT(Refusal(Head(kMiB)), StartsWith("HTTP/1.1 401"));
}

}  // namespace
}  // namespace troupe::test
