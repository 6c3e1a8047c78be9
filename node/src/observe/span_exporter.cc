#include "node/src/observe/span_exporter.h"

#include <endian.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "troupe/v1/otlp.pb.h"

namespace troupe::node {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using std::chrono::steady_clock;
using Otlp = v1::OtlpTraces;

constexpr size_t kMostWaiting = 16'384;
constexpr size_t kFullBatch = 512;
constexpr size_t kLongestText = 1024;
constexpr milliseconds kBatchDelay(500);
constexpr seconds kTimeout(3);
constexpr milliseconds kShortestBackoff(250);
constexpr seconds kLongestBackoff(8);

std::string IdBytes(uint64_t id) {
  id = htobe64(id);
  return {reinterpret_cast<const char*>(&id), sizeof id};
}

uint64_t UnixNanos(std::chrono::system_clock::time_point time) {
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

// One string that is not UTF-8 would make the collector refuse the batch.
std::string Clean(absl::string_view text) {
  return Printable(text.substr(0, kLongestText));
}

void Set(Otlp::Attribute& attribute, const std::string& key,
         const std::string& value) {
  attribute.set_key(key);
  attribute.mutable_value()->set_text(Clean(value));
}

void Write(const Span& span, Otlp::Span& out) {
  out.set_trace_id(span.context.trace_id.data(), span.context.trace_id.size());
  out.set_span_id(IdBytes(span.context.span_id));
  out.set_trace_state(span.context.state);
  if (span.parent_id != 0) out.set_parent_span_id(IdBytes(span.parent_id));
  out.set_name(Clean(span.name));
  out.set_kind(span.kind == Span::Kind::kServer ? Otlp::Span::KIND_SERVER
                                                : Otlp::Span::KIND_CONSUMER);
  out.set_start_unix_nanos(UnixNanos(span.start));
  out.set_end_unix_nanos(UnixNanos(span.end));
  for (const auto& [key, value] : span.attributes)
    Set(*out.add_attributes(), key, value);
  if (span.status.ok()) return;
  out.mutable_status()->set_code(Otlp::Span::Status::CODE_ERROR);
  out.mutable_status()->set_message(Clean(span.status.message()));
  Set(*out.add_attributes(), "error.type",
      absl::StatusCodeToString(span.status.code()));
}

}  // namespace

absl::StatusOr<Collector> Collector::Parse(const std::string& url) {
  absl::string_view rest = url;
  const bool tls = absl::ConsumePrefix(&rest, "https://");
  if (absl::StrContains(rest.substr(0, rest.find('/')), '@'))
    return Invalid("put credentials in tracing.headers, not in the URL");
  if ((!tls && !absl::ConsumePrefix(&rest, "http://")) ||
      !std::ranges::all_of(rest, absl::ascii_isgraph)) {
    return Invalid("it is not a URL like http://127.0.0.1:4318");
  }
  const std::string host(rest.substr(0, rest.find('/')));
  const bool has_port = !host.ends_with(']') && absl::StrContains(host, ':');
  const absl::StatusOr<HostPort> address =
      ParseAddress(has_port ? host : host + (tls ? ":443" : ":80"));
  if (!address.ok()) return address.status();
  rest.remove_prefix(host.size());
  return Collector{*address, tls,
                   rest.size() > 1 ? std::string(rest) : "/v1/traces"};
}

SpanExporter::SpanExporter(Options options) : options_(std::move(options)) {}

void SpanExporter::Add(Span span) {
  Lock lock(mutex_);
  if (waiting_.size() >= kMostWaiting || last_call_) {
    ++dropped_;
    return;
  }
  waiting_.push_back(std::move(span));
  if (waiting_.size() == 1 || waiting_.size() == kFullBatch)
    changed_.notify_one();
}

void SpanExporter::Close() {
  {
    Lock lock(mutex_);
    if (last_call_) return;
    last_call_ = steady_clock::now() + kTimeout;
  }
  changed_.notify_one();
  thread_.join();
}

std::vector<Span> SpanExporter::NextBatch() {
  Lock lock(mutex_);
  while (waiting_.empty() && !last_call_) changed_.wait(mutex_);
  const Instant due = steady_clock::now() + kBatchDelay;
  while (waiting_.size() < kFullBatch && !last_call_ &&
         changed_.wait_until(mutex_, due) == std::cv_status::no_timeout) {
  }
  if (last_call_ && steady_clock::now() > *last_call_) return {};
  const auto end = waiting_.begin() + std::min(waiting_.size(), kFullBatch);
  std::vector<Span> batch(std::move_iterator(waiting_.begin()),
                          std::move_iterator{end});
  waiting_.erase(waiting_.begin(), end);
  return batch;
}

bool SpanExporter::Pause(Duration time) {
  const Instant end = steady_clock::now() + time;
  Lock lock(mutex_);
  if (last_call_) return false;
  while (!last_call_ &&
         changed_.wait_until(mutex_, end) == std::cv_status::no_timeout) {
  }
  return true;
}

void SpanExporter::Run() {
  std::string last_complaint;
  for (std::vector<Span> batch; !(batch = NextBatch()).empty();) {
    const std::string body = Encode(batch);
    absl::Status status;
    for (Duration backoff = kShortestBackoff;;
         backoff = std::min<Duration>(2 * backoff, kLongestBackoff)) {
      status = Post(body);
      const std::string complaint(status.message());
      if (std::exchange(last_complaint, complaint) != complaint &&
          !status.ok()) {
        options_.log.Write(LogLevel::kWarning, "tracing",
                           absl::StrCat("cannot send spans to ",
                                        options_.collector.address.ToString(),
                                        ": ", complaint));
      }
      if (!absl::IsUnavailable(status)) break;
      if (!Pause(backoff)) return;
    }
    (status.ok() ? exported_ : dropped_) += batch.size();
  }
}

std::string SpanExporter::Encode(const std::vector<Span>& spans) const {
  Otlp request;
  Otlp::ResourceSpans& ours = *request.add_resource_spans();
  auto& resource = *ours.mutable_resource();
  Set(*resource.add_attributes(), "service.name", options_.service);
  Set(*resource.add_attributes(), "service.instance.id", options_.instance);
  Otlp::ScopeSpans& scoped = *ours.add_scope_spans();
  scoped.mutable_scope()->set_name("troupe");
  scoped.mutable_scope()->set_version(TROUPE_VERSION);
  for (const Span& span : spans) Write(span, *scoped.add_spans());
  return request.SerializeAsString();
}

absl::Status SpanExporter::Post(const std::string& body) {
  const Collector& collector = options_.collector;
  const bool reused = client_ != nullptr;
  if (!reused) {
    auto client = HttpClient::Connect(collector.address, kTimeout,
                                      {.tls = collector.tls});
    if (!client.ok()) return absl::UnavailableError(client.status().message());
    client_ = *std::move(client);
  }
  HttpRequest request = {"POST", collector.path, body, options_.headers};
  request.headers["content-type"] = "application/x-protobuf";
  const absl::StatusOr<HttpResponse> answer = client_->Send(request, kTimeout);
  if (!answer.ok()) {
    client_ = nullptr;
    // The collector may have closed a connection that was idle.
    if (reused && !absl::IsDeadlineExceeded(answer.status())) return Post(body);
    return absl::UnavailableError(answer.status().message());
  }
  const int code = answer->status;
  if (code / 100 == 2) return {};
  // Those that OTLP says to try again.
  const bool passing = code == 429 || (code >= 502 && code <= 504);
  return {passing ? absl::StatusCode::kUnavailable : absl::StatusCode::kUnknown,
          absl::StrCat("it answered HTTP ", code)};
}

void SpanExporter::WriteMetrics(MetricWriter& out) const {
  out.Counter("troupe_spans_exported_total",
              "Spans that the collector has taken.", exported_);
  out.Counter("troupe_spans_dropped_total",
              "Spans that it refused, or that found no room to wait.",
              dropped_);
}

}  // namespace troupe::node
