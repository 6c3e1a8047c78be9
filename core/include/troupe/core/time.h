#ifndef TROUPE_CORE_TIME_H_
#define TROUPE_CORE_TIME_H_

#include <chrono>
#include <string>

namespace troupe {

// Any std::chrono duration converts to it: 250ms, 5s.
using Duration = std::chrono::nanoseconds;

// A point on a clock that never goes back. Its origin means nothing.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

// A timeout that never ends.
inline constexpr Duration kForever = Duration::max();

// Reads CLOCK_BOOTTIME, which leases use because it counts suspended time.
Instant BootTime();

// Formats for people, as in "250ms" or "1m30s".
std::string FormatDuration(Duration duration);

}  // namespace troupe

#endif  // TROUPE_CORE_TIME_H_
