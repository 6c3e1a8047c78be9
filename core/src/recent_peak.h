#ifndef TROUPE_CORE_SRC_RECENT_PEAK_H_
#define TROUPE_CORE_SRC_RECENT_PEAK_H_

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>

#include "troupe/core/time.h"

namespace troupe::internal {

// About the largest value of the last while. Reading does not reset it, so that
// several readers see the same.
class RecentPeak {
 public:
  // Any thread. It writes only for a real rise, so senders seldom contend.
  void Note(size_t value) {
    const size_t peak = current_.load(std::memory_order_relaxed);
    if (value > peak + peak / 8)
      current_.store(value, std::memory_order_relaxed);
  }

  // One thread at a time.
  size_t Read(Instant now) {
    if (now >= period_end_) {
      previous_ = current_.exchange(0, std::memory_order_relaxed);
      period_end_ = now + kPeriod;
    }
    return std::max(previous_, current_.load(std::memory_order_relaxed));
  }

 private:
  static constexpr std::chrono::seconds kPeriod{30};

  std::atomic<size_t> current_ = 0;
  size_t previous_ = 0;
  Instant period_end_ = Instant::min();
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_RECENT_PEAK_H_
