#ifndef TROUPE_CORE_METRICS_H_
#define TROUPE_CORE_METRICS_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "troupe/core/time.h"

namespace troupe {

// Counts durations in fixed buckets. Thread-safe, and takes no lock.
class DurationHistogram {
 public:
  // The buckets' upper bounds in seconds. A last bucket takes the rest.
  static constexpr std::array kBounds = {25e-6, 5e-5, 1e-4, 25e-5, 5e-4, 1e-3,
                                         25e-4, 5e-3, 0.01, 0.025, 0.05, 0.1,
                                         0.25,  0.5,  1.0,  2.5,   5.0,  10.0};

  void Record(Duration duration);

 private:
  friend class MetricWriter;

  std::array<std::atomic<uint64_t>, kBounds.size() + 1> counts_ = {};
  std::atomic<Duration::rep> sum_ = 0;
};

// One series, as it was when it was collected.
struct Metric {
  enum class Kind { kCounter, kGauge, kHistogram };
  // Values must come from a small, fixed set: never an id or a path.
  using Labels = std::vector<std::pair<std::string, std::string>>;

  Kind kind;
  std::string name;
  std::string help;
  Labels labels;
  double value;                   // For a histogram, the sum in seconds.
  std::vector<uint64_t> buckets;  // Each one's own count.
};

// Names follow Prometheus: a counter's ends in _total, a histogram's in
// _seconds. Write a name once for each set of labels.
class MetricWriter {
 public:
  void Counter(std::string name, std::string help, double value,
               Metric::Labels labels = {});
  void Gauge(std::string name, std::string help, double value,
             Metric::Labels labels = {});
  void Histogram(std::string name, std::string help,
                 const DurationHistogram& histogram,
                 Metric::Labels labels = {});

 private:
  friend class Metrics;

  std::vector<Metric> metrics_;
};

// What a system, its modules and its user's code export. Each keeps its own
// figures, and writes them out only when they are asked for. Thread-safe.
//
//   handle_ = system.metrics().Add([this](troupe::MetricWriter& out) {
//     out.Counter("shop_orders_total", "Orders taken.", orders_.load());
//   });
class Metrics {
 public:
  // Runs on any thread, one at a time. It must not block or use this object.
  using Collector = std::function<void(MetricWriter&)>;
  // Dropping it removes the collector, and waits for a call that is running. So
  // declare it after what the collector reads. It may outlive the system.
  using Handle = std::shared_ptr<void>;

  Metrics();

  [[nodiscard]] Handle Add(Collector collector);
  std::vector<Metric> Collect() const;

 private:
  struct Collectors;

  const std::shared_ptr<Collectors> collectors_;
};

}  // namespace troupe

#endif  // TROUPE_CORE_METRICS_H_
