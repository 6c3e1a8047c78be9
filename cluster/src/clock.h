#ifndef TROUPE_CLUSTER_SRC_CLOCK_H_
#define TROUPE_CLUSTER_SRC_CLOCK_H_

#include <chrono>

#include "troupe/core/time.h"

namespace troupe::membership {

// The time that the membership machine sees: BootTime, at `rate` times its
// speed.
class Clock {
 public:
  explicit Clock(double rate) : rate_(rate) {}

  Instant Now() const { return FromBootTime(BootTime()); }
  Instant FromBootTime(Instant time) const { return Scaled(time, rate_); }
  Instant ToBootTime(Instant time) const { return Scaled(time, 1 / rate_); }

 private:
  Instant Scaled(Instant time, double rate) const {
    if (time == Instant::min() || time == Instant::max()) return time;
    return time +
           std::chrono::duration_cast<Duration>((time - origin_) * (rate - 1));
  }

  const double rate_;
  const Instant origin_ = BootTime();
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_CLOCK_H_
