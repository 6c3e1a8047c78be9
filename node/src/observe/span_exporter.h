#ifndef TROUPE_NODE_SRC_OBSERVE_SPAN_EXPORTER_H_
#define TROUPE_NODE_SRC_OBSERVE_SPAN_EXPORTER_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "node/src/gateway/http.h"
#include "troupe/core/context.h"
#include "troupe/core/log.h"
#include "troupe/core/metrics.h"
#include "troupe/core/mutex.h"

namespace troupe::node {

// Where OTLP/HTTP requests go.
struct Collector {
  // Takes http[s]://HOST[:PORT][/PATH]. With no path, it is /v1/traces.
  static absl::StatusOr<Collector> Parse(const std::string& url);

  HostPort address;
  bool tls = false;
  std::string path;
};

// Sends spans to a collector in batches, from a thread of its own. While the
// collector is away they wait, up to a bound. Thread-safe.
class SpanExporter {
 public:
  struct Options {
    Collector collector;
    HttpHeaders headers;
    std::string service;   // The cluster's name.
    std::string instance;  // The node's address.
    Logger log;
  };

  explicit SpanExporter(Options options);
  ~SpanExporter() { Close(); }

  // Never blocks.
  void Add(Span span);

  // Sends what is left, unless the collector fails, and ends the thread.
  void Close();

  void WriteMetrics(MetricWriter& out) const;

 private:
  void Run();
  // Empty once it is closed and has no more.
  std::vector<Span> NextBatch();
  // False if it is closed.
  bool Pause(Duration time);
  std::string Encode(const std::vector<Span>& spans) const;
  // Unavailable if it is worth trying again.
  absl::Status Post(const std::string& body);

  const Options options_;
  std::unique_ptr<HttpClient> client_;  // For the thread.
  std::atomic<uint64_t> exported_ = 0;
  std::atomic<uint64_t> dropped_ = 0;

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Span> waiting_ ABSL_GUARDED_BY(mutex_);
  // Set by Close: when it gives up on the rest.
  std::optional<Instant> last_call_ ABSL_GUARDED_BY(mutex_);

  std::thread thread_{[this] { Run(); }};
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_OBSERVE_SPAN_EXPORTER_H_
