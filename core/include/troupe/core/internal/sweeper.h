#ifndef TROUPE_CORE_INTERNAL_SWEEPER_H_
#define TROUPE_CORE_INTERNAL_SWEEPER_H_

#include <algorithm>
#include <cstddef>

namespace troupe::internal {

// Keeps a table clear of entries whose end nobody reports. It sweeps whenever
// the table has doubled, so an addition costs constant time on average. Not
// thread-safe.
class Sweeper {
 public:
  // Call it before each addition. `ended(entry)` says whether one is to go.
  template <class Table, class Ended>
  void SweepIfDue(Table& table, Ended ended) {
    if (table.size() < due_at_) return;
    erase_if(table, ended);  // That of std or of absl.
    due_at_ = std::max(2 * table.size(), kSmallestSweep);
  }

 private:
  static constexpr size_t kSmallestSweep = 64;

  size_t due_at_ = kSmallestSweep;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_INTERNAL_SWEEPER_H_
