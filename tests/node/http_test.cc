// The HTTP server and the routes, over a gateway that only records.
#include "node/src/gateway/http.h"

#include <future>
#include <list>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "node/src/gateway/routes.h"
#include "tests/system/harness/raw_client.h"
#include "tests/system/harness/support.h"

namespace troupe::node {
namespace {

using test::kPatience;
using test::RawClient;
using testing::HasSubstr;
using testing::StartsWith;

// Answers an ask with the request itself, unless the target is /user/late.
class Mirror : public Gateway {
 public:
  void Ask(const v1::SendRequest& request, Done<v1::Payload> done) override {
    if (request.target() == "/user/late") return late.set_value(done);
    if (request.target() == "/user/gone") {
      return done(NotDelivered(absl::StatusCode::kNotFound, "\"x\"\n\xff"));
    }
    v1::Payload reply;
    reply.set_type(request.message().type());
    reply.set_json(absl::StrCat(request.target(), " ",
                                request.timeout().seconds(), " ",
                                request.message().json()));
    done(reply);
  }
  void Tell(const v1::SendRequest&, Done<Empty> done) override {
    done(Empty());
  }
  void ListMembers(const Empty&, Done<v1::ListMembersResponse> done) override {
    v1::ListMembersResponse response;
    response.add_members()->set_address("a:1");
    done(response);
  }
  void ListShards(const v1::ListShardsRequest& request,
                  Done<v1::ListShardsResponse> done) override {
    done(absl::NotFoundError(request.type()));
  }
  void ListEntities(const v1::ListEntitiesRequest& request,
                    Done<v1::ListEntitiesResponse> done) override {
    done(absl::NotFoundError(absl::StrCat(request.type(), request.limit())));
  }
  void Leave(const v1::LeaveRequest& request, Done<Empty> done) override {
    done(absl::NotFoundError(request.address()));
  }
  void Down(const v1::DownRequest& request, Done<Empty> done) override {
    done(absl::NotFoundError(request.addresses(1)));
  }
  absl::Status Readiness() const override {
    return absl::UnavailableError("joining");
  }

  std::promise<Done<v1::Payload>> late;
};

class HttpTest : public testing::Test {
 protected:
  HttpTest() {
    RouteTo(gateway_, options_);
    Restart();
  }

  void Restart() {
    server_ = nullptr;
    server_ = *HttpServer::Bind(options_);
    server_->Start();
  }

  HttpResponse Send(const HttpRequest& request) {
    return (*HttpClient::Connect(options_.address, kPatience))
        ->Send(request, kPatience)
        .value();
  }

  const int port_ = test::ReservePorts();
  Mirror gateway_;
  HttpServer::Options options_ = {.address = {"127.0.0.1", port_},
                                  .max_body_bytes = 1 << 10,
                                  .max_connections = 8,
                                  .io_timeout = kPatience * 2};
  std::unique_ptr<HttpServer> server_;
};

TEST_F(HttpTest, EachRequestGetsItsStatusAndBody) {
  const struct {
    HttpRequest request;
    int status;
    const char* body;
  } cases[] = {
      {{"POST", "/v1/ask/entity/a/x%2Fy?type=T&timeout=1m", "{}"},
       200,
       "/entity/a/x%2Fy 60 {}"},
      {{"POST", "/v1/ask//user/a?type=T"}, 200, "/user/a 0 "},
      {{"POST", "/v1/ask/troupe://c@h:1/user/a?type=T"},
       200,
       "troupe://c@h:1/user/a 0 "},
      {{"POST", "/v1/ask/entity/a/x+y?type=T"}, 200, "/entity/a/x+y 0 "},
      {{"POST", "/v1/ask/?type=T&target=/entity/a/x+y%2Bz"},
       200,
       "/entity/a/x y+z 0 "},
      {{"POST", "/v1/tell/user/a?type=T"}, 202, "{}"},
      {{"GET", "/v1/members"},
       200,
       R"("address":"a:1","status":"","roles":[],"oldest":false)"},
      {{"GET", "/healthz"}, 200, "alive"},
      {{"HEAD", "/healthz"}, 200, ""},
      {{"GET", "/readyz"},
       503,
       R"({"code":"UNAVAILABLE","message":"joining"})"},
      {{"POST", "/v1/ask/user/gone?type=T"},
       404,
       R"("message":"\"x\"\\x0a\\xff )"},
      {{"POST", "/v1/ask/user/a"}, 400, "?type="},
      {{"POST", "/v1/ask/user/a?type=T&timeout=2"}, 400, "not a duration"},
      {{"POST", "/v1/ask/user/a?type=T&timout=2s"},
       400,
       "did you mean 'timeout'?"},
      {{"POST", "/v1/ask/user/a?type=T&type=U"}, 400, "given twice"},
      {{"GET", "/v1/ask/user/a?type=T"}, 405, "takes POST"},
      {{"GET", "/v1/member"}, 404, "did you mean '/v1/members'?"},
      {{"GET", "/v1/shard/counter"}, 404, "did you mean '/v1/shards/'?"},
      {{"GET", "/v1/entities/a?limit=0"}, 400, "not a positive number"},
      {{"POST", "/v1/leave", R"({"adress": "a:1"})"},
       400,
       "did you mean 'address'?"},
      {{"POST", "/v1/tell/user/a?type=T", std::string(1 << 10, ' ')},
       202,
       "{}"},
      {{"POST", "/v1/tell/user/a?type=T", std::string(8 << 20, ' ')},
       413,
       "limit of 1KiB"},
      {{"GET", "/" + std::string(20'000, 'x')}, 431, "limit of 16KiB"},
  };
  for (const auto& [request, status, body] : cases) {
    const HttpResponse response = Send(request);
    EXPECT_EQ(response.status, status) << Quote(request.target);
    EXPECT_THAT(response.body, HasSubstr(body));
  }
}

TEST_F(HttpTest, TheClientSideMirrorsTheRoutes) {
  v1::Payload reply;
  const auto call = [&](const char* name, const auto& request) {
    return FromHttp(Send(ToHttp(name, request)), reply);
  };
  v1::SendRequest ask;
  ask.set_target("/entity/a/b c?%2F\r\n");
  ask.mutable_message()->set_type("T");
  ask.mutable_timeout()->set_seconds(7);
  EXPECT_EQ(call("Ask", ask), absl::OkStatus());
  EXPECT_EQ(reply.json(), "/entity/a/b%20c%3F%2F%0D%0A 7 ");
  EXPECT_EQ(reply.type(), "T");
  ask.set_traceparent("x\r\nno header");
  EXPECT_EQ(call("Ask", ask), absl::OkStatus());
  ask.set_target("/user/gone");
  EXPECT_EQ(OutcomeOf(call("Ask", ask)), Outcome::kNotDelivered);

  v1::ListEntitiesRequest entities;
  entities.set_type("a/b");
  entities.set_limit(5);
  EXPECT_EQ(call("ListEntities", entities), absl::NotFoundError("a/b5"));
  v1::DownRequest down;
  down.add_addresses("a:1");
  down.add_addresses("b:2");
  EXPECT_EQ(call("Down", down), absl::NotFoundError("b:2"));
}

TEST_F(HttpTest, ChunksPipeliningAndContinue) {
  const RawClient client(port_);
  client.Send(
      "POST /v1/ask/user/a?type=T HTTP/1.1\r\nExpect: 100-continue\r\n"
      "Transfer-Encoding: chunked\r\n\r\n");
  EXPECT_THAT(client.Read("\r\n\r\n"), StartsWith("HTTP/1.1 100"));
  client.Send("1\r\n{\r\n1\r\n}\r\n0\r\n\r\nGET /healthz HTTP/1.0\r\n\r\n");
  EXPECT_THAT(client.Read("\n\r\n"), StartsWith("HTTP/1.1 200"));
  EXPECT_EQ(client.Read("\n"), "/user/a 0 {}\n");
  EXPECT_THAT(client.Read(), HasSubstr("alive"));
}

TEST_F(HttpTest, WhatIsNotHttpGetsA400) {
  const RawClient client(port_);
  client.Send("hello there\r\n\r\n");
  EXPECT_THAT(client.Read(), StartsWith("HTTP/1.1 400"));
}

TEST_F(HttpTest, IdleConnectionsShutNobodyOutAndEndNoCall) {
  const RawClient caller(port_);
  caller.Send("POST /v1/ask/user/late?type=T HTTP/1.0\r\n\r\n");
  const Gateway::Done<v1::Payload> answer = gateway_.late.get_future().get();
  std::list<RawClient> idle;
  for (int i = 0; i < 20; ++i) idle.emplace_back(port_);
  EXPECT_EQ(Send({"GET", "/healthz"}).status, 200);
  EXPECT_EQ(idle.front().Read(), "");
  answer(v1::Payload());
  EXPECT_THAT(caller.Read(), StartsWith("HTTP/1.1 200"));
}

TEST_F(HttpTest, ARequestThatNeverEndsIsCutOff) {
  options_.io_timeout = std::chrono::milliseconds(200);
  Restart();
  const RawClient client(port_);
  client.Send("GET /healthz HT");
  EXPECT_EQ(client.Read(), "");
}

TEST_F(HttpTest, AnAnswerAfterTheServerHasGoneIsHarmless) {
  const RawClient client(port_);
  client.Send("POST /v1/ask/user/late?type=T HTTP/1.1\r\n\r\n");
  const Gateway::Done<v1::Payload> answer = gateway_.late.get_future().get();
  server_ = nullptr;
  answer(v1::Payload());
  EXPECT_EQ(client.Read(), "");
}

TEST_F(HttpTest, APortInUseIsNamed) {
  EXPECT_EQ(
      HttpServer::Bind(options_).status().message(),
      "cannot listen on " + test::Loopback(port_) + ": Address already in use");
}

}  // namespace
}  // namespace troupe::node
