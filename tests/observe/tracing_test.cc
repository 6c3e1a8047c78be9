#include <algorithm>
#include <atomic>

#include "absl/strings/escaping.h"
#include "node/src/observe/span_exporter.h"
#include "tests/observe/fixture.h"
#include "troupe/v1/otlp.pb.h"

namespace troupe::test {
namespace {

using testing::HasSubstr;
using OtlpSpan = v1::OtlpTraces::Span;

constexpr char kTraceId[] = "0123456789abcdef0123456789abcdef";
constexpr char kCallerId[] = "00000000000000a7";

std::string Traceparent(const char* flags) {
  return absl::StrCat("00-", kTraceId, "-", kCallerId, "-", flags);
}

std::string Attribute(const OtlpSpan& span, const std::string& key) {
  for (const auto& attribute : span.attributes()) {
    if (attribute.key() == key) return attribute.value().text();
  }
  return "";
}

// Takes OTLP/HTTP on loopback. Each span also gets its resource's attributes.
class MockCollector {
 public:
  MockCollector() {
    server_ = node::HttpServer::Bind(
                  {.address = *node::ParseAddress(address_),
                   .max_body_bytes = 16 << 20,
                   .max_connections = 16,
                   .handle = std::bind_front(&MockCollector::Take, this),
                   .refuse =
                       [](int status, const std::string&) {
                         return node::HttpResponse{status};
                       }})
                  .value();
    server_->Start();
  }

  std::string setting() const { return "tracing.endpoint=http://" + address_; }

  std::vector<OtlpSpan> Spans() {
    Lock lock(mutex_);
    return spans_;
  }
  node::HttpHeaders Headers() {
    Lock lock(mutex_);
    return headers_;
  }

  std::atomic<int> status = 200;
  std::atomic<int> requests = 0;

 private:
  void Take(const node::HttpRequest& request,
            const node::HttpServer::Respond& respond) {
    EXPECT_EQ(request.method + " " + request.target, "POST /v1/traces");
    v1::OtlpTraces traces;
    EXPECT_TRUE(traces.ParseFromString(request.body));
    const int answer = status;
    ++requests;
    if (answer != 200) return respond({answer});
    Lock lock(mutex_);
    headers_ = request.headers;
    for (const auto& group : traces.resource_spans()) {
      for (const OtlpSpan& span : group.scope_spans(0).spans()) {
        spans_.emplace_back(span).mutable_attributes()->MergeFrom(
            group.resource().attributes());
      }
    }
    respond({});
  }

  const std::string address_ = Loopback(ReservePorts());
  Mutex mutex_;
  std::vector<OtlpSpan> spans_ ABSL_GUARDED_BY(mutex_);
  node::HttpHeaders headers_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<node::HttpServer> server_;
};

class Tracing : public NodesTest {
 protected:
  void TearDown() override { nodes_.clear(); }

  node::HttpResponse Ping(const std::string& path, node::HttpHeaders headers,
                          const std::string& text = "") {
    return Http({"POST", "/v1/ask" + path + "?type=troupe.demo.Ping",
                 R"({"text": ")" + text + "\"}", std::move(headers)});
  }
  double Metric(const std::string& name) {
    return ValueOf(Http({"GET", "/metrics"}).body, name);
  }

  MockCollector collector_;
};

TEST_F(Tracing, ARequestIsOneTraceThroughAsksTellsAndNodes) {
  const std::string near =
      Start({collector_.setting(), "actors.relay.type=Relay",
             "tracing.headers.Authorization=Bearer secret"})
          .address();
  const std::string far = Start({collector_.setting(),
                                 "tracing.headers.Authorization=Bearer secret"})
                              .address();
  const node::HttpResponse answer = Ping("/user/relay",
                                         {{"traceparent", Traceparent("01")},
                                          {"tracestate", "vendor=1"},
                                          {"idempotency-key", "\"order 7\""}},
                                         "troupe://test@" + far + "/user/echo");
  EXPECT_THAT(answer.body, HasSubstr(R"("text":"order 7")"));

  ASSERT_TRUE(Eventually([&] { return collector_.Spans().size() >= 4; }));
  const std::vector<OtlpSpan> spans = collector_.Spans();
  const auto children = [&](const std::string& parent) {
    std::vector<OtlpSpan> found = spans;
    std::erase_if(found, [&](auto& s) { return s.parent_span_id() != parent; });
    return found;
  };
  const auto gateway = children(std::string(7, '\0') + "\xa7");  // kCallerId
  ASSERT_EQ(gateway.size(), 1);
  EXPECT_EQ(gateway[0].kind(), OtlpSpan::KIND_SERVER);
  EXPECT_EQ(Attribute(gateway[0], "troupe.target"), "/user/relay");
  const auto relay = children(gateway[0].span_id());
  ASSERT_EQ(relay.size(), 1);
  EXPECT_EQ(relay[0].name(), "troupe.demo.Ping");
  EXPECT_EQ(Attribute(relay[0], "troupe.actor"), "/user/relay");
  EXPECT_EQ(Attribute(relay[0], "service.instance.id"), near);
  const auto echoes = children(relay[0].span_id());
  ASSERT_EQ(echoes.size(), 2);
  for (const OtlpSpan& echo : echoes)
    EXPECT_EQ(Attribute(echo, "service.instance.id"), far);
  for (const OtlpSpan& span : spans) {
    EXPECT_EQ(absl::BytesToHexString(span.trace_id()), kTraceId);
    EXPECT_EQ(span.trace_state(), "vendor=1");
    EXPECT_EQ(Attribute(span, "service.name"), "test");
    EXPECT_GE(span.start_unix_nanos(), gateway[0].start_unix_nanos());
    EXPECT_GE(span.end_unix_nanos(), span.start_unix_nanos());
  }
  EXPECT_EQ(collector_.Headers()["content-type"], "application/x-protobuf");
  EXPECT_EQ(collector_.Headers()["authorization"], "Bearer secret");
}

TEST_F(Tracing, TheCallerDecidesOnSamplingAndAStopSendsWhatIsLeft) {
  Start({collector_.setting(), "tracing.sample=1"});
  EXPECT_EQ(Ping("/user/echo", {{"traceparent", Traceparent("00")}}).status,
            200);
  EXPECT_EQ(Ping("/user/%FFnobody", {{"traceparent", "garbage"}}).status, 404);
  nodes_.clear();
  const std::vector<OtlpSpan> spans = collector_.Spans();
  ASSERT_EQ(spans.size(), 1);
  EXPECT_EQ(spans[0].parent_span_id(), "");
  EXPECT_EQ(spans[0].status().code(), OtlpSpan::Status::CODE_ERROR);
  EXPECT_EQ(Attribute(spans[0], "error.type"), "NOT_FOUND");
}

TEST_F(Tracing, SpansWaitForABusyCollectorButNotForOneThatRefuses) {
  Start({collector_.setting(), "tracing.sample=0"});
  collector_.status = 503;
  Ping("/user/echo", {});
  Ping("/user/echo", {{"traceparent", Traceparent("01")}});
  ASSERT_TRUE(Eventually([&] { return collector_.requests >= 2; }));
  collector_.status = 200;
  ASSERT_TRUE(
      Eventually([&] { return Metric("troupe_spans_exported_total") == 2; }));
  collector_.status = 400;
  Ping("/user/echo", {{"traceparent", Traceparent("01")}});
  EXPECT_TRUE(
      Eventually([&] { return Metric("troupe_spans_dropped_total") == 2; }));
  EXPECT_EQ(collector_.Spans().size(), 2);
}

TEST_F(Tracing, TheSpansThatWaitAreBounded) {
  Node& node = Start({collector_.setting()});
  collector_.status = 503;
  const AnyRef echo = node.system().Resolve("/user/echo").value();
  const TraceScope scope(TraceContext::Root());
  for (int i = 0; i < 20'000; ++i) echo.Tell(demo::Ping());
  EXPECT_TRUE(
      Eventually([&] { return Metric("troupe_spans_dropped_total") > 3000; }));
}

TEST_F(Tracing, BadIdempotencyKeysAreRefused) {
  Start({"actors.relay.type=Relay"});
  const auto ask = [&](const std::string& query, node::HttpHeaders headers) {
    return Http({"POST", "/v1/ask/user/relay?type=troupe.demo.Ping" + query,
                 R"({"text": "/user/echo"})", std::move(headers)})
        .body;
  };
  EXPECT_THAT(ask("&key=a%20b", {}), HasSubstr(R"("text":"a b")"));
  EXPECT_THAT(ask("&key=", {}), HasSubstr("is empty"));
  EXPECT_THAT(ask("&key=a", {{"idempotency-key", "b"}}), HasSubstr("twice"));
  EXPECT_THAT(ask("", {{"idempotency-key", std::string(256, 'k')}}),
              HasSubstr("the limit is 255"));
}

TEST(CollectorUrl, HasDefaultsAndRefusesWhatCannotWork) {
  const auto read = [](const std::string& url) {
    const auto parsed = node::Collector::Parse(url);
    return parsed.ok() ? parsed->address.ToString() + parsed->path : "refused";
  };
  EXPECT_EQ(read("http://localhost:4318/"), "localhost:4318/v1/traces");
  EXPECT_EQ(read("https://[::1]/otlp/traces"), "[::1]:443/otlp/traces");
  for (const char* bad : {"localhost:4318", "grpc://localhost:4317", "http://",
                          "http://me:secret@localhost", "http://localhost/a b"})
    EXPECT_EQ(read(bad), "refused") << bad;
}

}  // namespace
}  // namespace troupe::test
