#ifndef TROUPE_CORE_SRC_TALLY_H_
#define TROUPE_CORE_SRC_TALLY_H_

#include <atomic>
#include <cstdint>

namespace troupe::internal {

// A count that one thread at a time adds to, with no atomic increment, and that
// any thread reads.
class Count {
 public:
  void Add(uint64_t more = 1) {
    value_.store(value() + more, std::memory_order_relaxed);
  }
  uint64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_ = 0;
};

// What one worker has done. Metrics add the workers' tallies up.
struct Tally {
  Count messages;
  Count started;
  Count stopped;
  Count failures;
  Count restarts;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_TALLY_H_
