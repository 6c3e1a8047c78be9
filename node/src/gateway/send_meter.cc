#include "node/src/gateway/send_meter.h"

#include <chrono>
#include <random>
#include <string>
#include <utility>

#include "troupe/core/internal/random.h"

namespace troupe::node {
namespace {

constexpr const char* kVerbs[] = {"ask", "tell"};
// Of what a caller has typed, for a span.
constexpr size_t kLongestAttribute = 1024;

}  // namespace

bool SendMeter::StartsTrace() const {
  return std::bernoulli_distribution(sample_rate_)(ThreadRandom());
}

std::unique_ptr<Span> SendMeter::StartSpan(
    Verb verb, std::optional<TraceContext>& trace,
    absl::FunctionRef<std::string()> target, const std::string& type) const {
  if (!sink_ || !(trace ? trace->sampled : StartsTrace())) return nullptr;
  const uint64_t parent = trace ? trace->span_id : 0;
  trace = trace ? trace->Child() : TraceContext::Root();
  return std::make_unique<Span>(
      Span{.kind = Span::Kind::kServer,
           .name = kVerbs[verb],
           .context = *trace,
           .parent_id = parent,
           .start = std::chrono::system_clock::now(),
           .attributes = {
               {"troupe.target", target().substr(0, kLongestAttribute)},
               {"troupe.message_type", type.substr(0, kLongestAttribute)}}});
}

void SendMeter::End(Verb verb, Instant start, std::unique_ptr<Span> span,
                    const absl::Status& status) {
  ended_[verb][static_cast<int>(status.code())].fetch_add(
      1, std::memory_order_relaxed);
  if (verb == kAsk) ask_time_.Record(std::chrono::steady_clock::now() - start);
  if (!span) return;
  span->end = std::chrono::system_clock::now();
  span->status = status;
  sink_(std::move(*span));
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
