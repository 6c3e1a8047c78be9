#include "troupe/core/metrics.h"

#include <algorithm>
#include <chrono>
#include <list>

#include "troupe/core/mutex.h"

namespace troupe {
namespace {

double Seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace

void DurationHistogram::Record(Duration duration) {
  const auto bound = std::ranges::lower_bound(kBounds, Seconds(duration));
  counts_[bound - kBounds.begin()].fetch_add(1, std::memory_order_relaxed);
  sum_.fetch_add(duration.count(), std::memory_order_relaxed);
}

void MetricWriter::Counter(std::string name, std::string help, double value,
                           Metric::Labels labels) {
  metrics_.push_back({Metric::Kind::kCounter, std::move(name), std::move(help),
                      std::move(labels), value});
}

void MetricWriter::Gauge(std::string name, std::string help, double value,
                         Metric::Labels labels) {
  metrics_.push_back({Metric::Kind::kGauge, std::move(name), std::move(help),
                      std::move(labels), value});
}

void MetricWriter::Histogram(std::string name, std::string help,
                             const DurationHistogram& histogram,
                             Metric::Labels labels) {
  metrics_.push_back({Metric::Kind::kHistogram,
                      std::move(name),
                      std::move(help),
                      std::move(labels),
                      Seconds(Duration(histogram.sum_.load())),
                      {histogram.counts_.begin(), histogram.counts_.end()}});
}

struct Metrics::Collectors {
  Mutex mutex;
  std::list<Collector> all ABSL_GUARDED_BY(mutex);
};

Metrics::Metrics() : collectors_(std::make_shared<Collectors>()) {}

Metrics::Handle Metrics::Add(Collector collector) {
  Lock lock(collectors_->mutex);
  const auto place =
      collectors_->all.insert(collectors_->all.end(), std::move(collector));
  return {&*place, [collectors = collectors_, place](void*) {
            std::list<Collector> removed;  // Destroyed outside the lock.
            Lock lock(collectors->mutex);
            removed.splice(removed.end(), collectors->all, place);
          }};
}

std::vector<Metric> Metrics::Collect() const {
  MetricWriter writer;
  Lock lock(collectors_->mutex);
  for (const Collector& collect : collectors_->all) collect(writer);
  return std::move(writer.metrics_);
}

}  // namespace troupe
