#include "troupe/core/time.h"

#include <ctime>

#include "absl/time/time.h"

namespace troupe {

Instant BootTime() {
  timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  return Instant(std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec));
}

std::string FormatDuration(Duration duration) {
  return absl::FormatDuration(absl::FromChrono(duration));
}

}  // namespace troupe
