#ifndef TROUPE_NODE_SRC_GATEWAY_SEND_METER_H_
#define TROUPE_NODE_SRC_GATEWAY_SEND_METER_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "troupe/core/context.h"
#include "troupe/core/metrics.h"

namespace troupe::node {

// Counts, times and traces the gateway's asks and tells. Thread-safe.
class SendMeter {
 public:
  enum Verb { kAsk, kTell };

  // Call it before the first call. `sink` gets a span for each sampled call.
  void SetSpanSink(SpanSink sink) { sink_ = std::move(sink); }
  // The share of the calls with no traceparent that start a trace.
  void SetSampleRate(double rate) { sample_rate_ = rate; }

  // Null unless the call is sampled. `trace` is the caller's, and then becomes
  // the one for its message.
  std::unique_ptr<Span> StartSpan(Verb verb, std::optional<TraceContext>& trace,
                                  absl::FunctionRef<std::string()> target,
                                  const std::string& type) const;
  // Call it before the client can hear of `status`.
  void End(Verb verb, Instant start, std::unique_ptr<Span> span,
           const absl::Status& status);

  void WriteMetrics(MetricWriter& out) const;

 private:
  static constexpr int kCodes =
      static_cast<int>(absl::StatusCode::kUnauthenticated) + 1;

  bool StartsTrace() const;

  SpanSink sink_;
  std::atomic<double> sample_rate_ = 0;
  std::array<std::array<std::atomic<uint64_t>, kCodes>, 2> ended_ = {};
  DurationHistogram ask_time_;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_SEND_METER_H_
