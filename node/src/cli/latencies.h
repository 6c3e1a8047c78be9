#ifndef TROUPE_NODE_SRC_CLI_LATENCIES_H_
#define TROUPE_NODE_SRC_CLI_LATENCIES_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "troupe/core/time.h"

namespace troupe::node {

// Percentiles to within 1%, in constant memory. Not thread-safe.
class Latencies {
 public:
  void Add(Duration latency) {
    const double nanoseconds = std::max<double>(latency.count(), 1);
    ++buckets_[static_cast<size_t>(std::log(nanoseconds) / std::log(kStep))];
    ++count_;
    longest_ = std::max(longest_, latency);
  }

  uint64_t count() const { return count_; }

  // The least that `share` of them do not exceed. Zero if there are none.
  Duration Percentile(double share) const {
    uint64_t seen = 0;
    for (size_t i = 0; i < buckets_.size(); ++i) {
      seen += buckets_[i];
      if (seen < share * count_) continue;
      return std::min(longest_, Duration(std::llround(std::pow(kStep, i + 1))));
    }
    return longest_;
  }

 private:
  static constexpr double kStep = 1.01;  // From one bucket to the next.

  std::array<uint64_t, 4400> buckets_ = {};  // Enough for any Duration.
  uint64_t count_ = 0;
  Duration longest_ = {};
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_LATENCIES_H_
