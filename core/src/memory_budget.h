#ifndef TROUPE_CORE_SRC_MEMORY_BUDGET_H_
#define TROUPE_CORE_SRC_MEMORY_BUDGET_H_

#include <atomic>
#include <cstddef>
#include <limits>

#include "troupe/core/time.h"

namespace troupe::internal {

// Decides when queues must refuse messages.
//
// What a C++ message owns cannot be measured, and counting would cost every
// send. So this watches the size of the process. Past the budget, a queue may
// hold an eighth of it, and less the further past it is; so the deepest refuse
// first, and short queues never do.
class MemoryBudget {
 public:
  // What a queued message is taken to weigh, unless it is known to weigh more.
  static constexpr size_t kAssumedMessageBytes = 1024;

  // 0 means half of what the process may use.
  explicit MemoryBudget(size_t bytes);
  ~MemoryBudget() { SetAllowance(kUnlimited); }

  // Whether any system is over budget. Cheap enough for every send.
  static bool AnyExceeded() {
    return exceeded_.load(std::memory_order_relaxed) > 0;
  }

  bool Refuses(size_t queued_bytes) const {
    return queued_bytes > allowance_.load(std::memory_order_relaxed);
  }

  // For the timer thread.
  void Sample(Instant now);

 private:
  static constexpr size_t kUnlimited = std::numeric_limits<size_t>::max();

  void SetAllowance(size_t bytes);

  static inline std::atomic<int> exceeded_ = 0;

  const size_t budget_;
  std::atomic<size_t> allowance_ = kUnlimited;
  Instant next_sample_;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_MEMORY_BUDGET_H_
