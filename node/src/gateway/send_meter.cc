#include "node/src/gateway/send_meter.h"

#include <chrono>
#include <random>
#include <string>
#include <utility>

namespace troupe::node {
namespace {

constexpr const char* kVerbs[] = {"ask", "tell"};
// Of what a caller has typed, for a span.
constexpr size_t kLongestAttribute = 1024;

}  // namespace

bool SendMeter::StartsTrace() const {
  thread_local std::minstd_rand random(std::random_device{}());
  return std::bernoulli_distribution(sample_rate_)(random);
}

SendMeter::Sending SendMeter::Begin(Verb verb,
                                    const v1::SendRequest& request) const {
  Sending sending = {verb, std::chrono::steady_clock::now()};
  if (!request.traceparent().empty()) {
    sending.trace =
        TraceContext::Parse(request.traceparent(), request.tracestate());
  }
  if (!sink_ || !(sending.trace ? sending.trace->sampled : StartsTrace()))
    return sending;
  const uint64_t parent = sending.trace ? sending.trace->span_id : 0;
  sending.trace = sending.trace ? sending.trace->Child() : TraceContext::Root();
  sending.span = std::make_unique<Span>(
      Span{.kind = Span::Kind::kServer,
           .name = kVerbs[verb],
           .context = *sending.trace,
           .parent_id = parent,
           .start = std::chrono::system_clock::now(),
           .attributes = {
               {"troupe.target", request.target().substr(0, kLongestAttribute)},
               {"troupe.message_type",
                request.message().type().substr(0, kLongestAttribute)}}});
  return sending;
}

void SendMeter::End(Sending sending, const absl::Status& status) {
  ended_[sending.verb][static_cast<int>(status.code())].fetch_add(
      1, std::memory_order_relaxed);
  if (sending.verb == kAsk)
    ask_time_.Record(std::chrono::steady_clock::now() - sending.start);
  if (!sending.span) return;
  sending.span->end = std::chrono::system_clock::now();
  sending.span->status = status;
  sink_(std::move(*sending.span));
}

void SendMeter::WriteMetrics(MetricWriter& out) const {
  for (const Verb verb : {kAsk, kTell}) {
    for (int code = 0; code < kCodes; ++code) {
      const uint64_t count = ended_[verb][code];
      if (count == 0 && code != 0) continue;
      out.Counter("troupe_gateway_calls_total",
                  "Asks and tells from outside that have ended.", count,
                  {{"call", kVerbs[verb]},
                   {"code", absl::StatusCodeToString(
                                static_cast<absl::StatusCode>(code))}});
    }
  }
  out.Histogram("troupe_gateway_ask_seconds",
                "How long asks from outside took.", ask_time_);
}

}  // namespace troupe::node
