#ifndef TROUPE_CORE_INTERNAL_RESTART_HISTORY_H_
#define TROUPE_CORE_INTERNAL_RESTART_HISTORY_H_

#include <optional>

#include "troupe/core/supervision.h"
#include "troupe/core/time.h"

namespace troupe::internal {

// Applies a Supervision's limit and backoff to one actor's failures.
class RestartHistory {
 public:
  // Counts a restart, and gives its delay, or nothing if it is one too many.
  // `random` is in [0, 1).
  std::optional<Duration> Permit(const Supervision& supervision, Instant now,
                                 double random);

 private:
  int in_window_ = 0;
  int in_a_row_ = 0;
  Instant window_start_;
  Instant last_start_;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_INTERNAL_RESTART_HISTORY_H_
