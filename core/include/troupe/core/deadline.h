#ifndef TROUPE_CORE_DEADLINE_H_
#define TROUPE_CORE_DEADLINE_H_

#include "troupe/core/time.h"

namespace troupe {

// `start + delay`, which stops at Instant::max(). Use it wherever the delay is
// a caller's, since that may be kForever. `start` is a clock's reading.
inline Instant Deadline(Instant start, Duration delay) {
  return delay >= Instant::max() - start ? Instant::max() : start + delay;
}

}  // namespace troupe

#endif  // TROUPE_CORE_DEADLINE_H_
