#ifndef TROUPE_REMOTE_SRC_ASK_TABLE_H_
#define TROUPE_REMOTE_SRC_ASK_TABLE_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "troupe/core/internal/sweeper.h"
#include "troupe/core/mutex.h"
#include "troupe/core/ref.h"

namespace troupe::remote_internal {

// The asks that wait for an answer from another node. Ids start at a random
// number, so an answer meant for an earlier process matches none. Thread-safe.
class AskTable {
 public:
  explicit AskTable(uint64_t random);

  // `stripe_hint` spreads callers over locks.
  uint64_t Add(AnyRef asker, uint64_t session, uint64_t stripe_hint);

  // Empty if the ask has ended.
  AnyRef Take(uint64_t id);

  std::vector<AnyRef> TakeAllOf(uint64_t session);

 private:
  static constexpr uint64_t kStripes = 8;

  struct Entry {
    AnyRef asker;
    uint64_t session;
  };
  struct alignas(64) Stripe {
    SpinLock lock;
    uint64_t last_id ABSL_GUARDED_BY(lock) = 0;
    absl::flat_hash_map<uint64_t, Entry> entries ABSL_GUARDED_BY(lock);
    internal::Sweeper sweeper
        ABSL_GUARDED_BY(lock);  // For asks that timed out.
  };

  std::array<Stripe, kStripes> stripes_;
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_ASK_TABLE_H_
