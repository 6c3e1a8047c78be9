#include "troupe/core/internal/restart_history.h"

#include <algorithm>
#include <cmath>

namespace troupe::internal {

std::optional<Duration> RestartHistory::Permit(const Supervision& supervision,
                                               Instant now, double random) {
  if (supervision.max_restarts) {
    if (in_window_ == 0 || now - window_start_ > supervision.within) {
      window_start_ = now;
      in_window_ = 0;
    }
    if (++in_window_ > *supervision.max_restarts) return std::nullopt;
  }
  if (!supervision.backoff) return Duration::zero();

  const Backoff& backoff = *supervision.backoff;
  if (now - last_start_ >= backoff.min) in_a_row_ = 0;
  // Ten years is as good as for ever, and cannot overflow.
  constexpr Duration kLongest = std::chrono::years(10);
  const double doubled =
      std::ldexp(static_cast<double>(backoff.min.count()), in_a_row_);
  const double capped = std::min(
      doubled, static_cast<double>(std::min(backoff.max, kLongest).count()));
  const Duration delay(
      static_cast<int64_t>(capped * (1 + random * backoff.jitter)));
  in_a_row_ = std::min(in_a_row_ + 1, 64);
  last_start_ = now + delay;
  return delay;
}

}  // namespace troupe::internal
