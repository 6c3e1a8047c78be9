#ifndef TROUPE_CORE_SRC_TALLY_H_
#define TROUPE_CORE_SRC_TALLY_H_

#include <array>
#include <atomic>
#include <cstdint>

namespace troupe::internal {

// What one thread has done. Only that thread adds to it, so that needs no
// atomic increment. Any thread may read it.
class Tally {
 public:
  enum Kind { kMessages, kStarted, kStopped, kFailures, kRestarts, kKinds };
  using Totals = std::array<uint64_t, kKinds>;

  void Add(Kind kind) {
    counts_[kind].store(counts_[kind].load(std::memory_order_relaxed) + 1,
                        std::memory_order_relaxed);
  }

  // Adds what it has counted, since it stood at `before`, to `totals`.
  void AddTo(Totals& totals, const Totals& before = {}) const {
    for (int kind = 0; kind < kKinds; ++kind)
      totals[kind] +=
          counts_[kind].load(std::memory_order_relaxed) - before[kind];
  }

 private:
  std::array<std::atomic<uint64_t>, kKinds> counts_ = {};
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_TALLY_H_
