#ifndef TROUPE_CORE_SRC_CROWDING_H_
#define TROUPE_CORE_SRC_CROWDING_H_

#include "troupe/core/time.h"

namespace troupe::internal {

// Keeps a pool that mostly moves messages off cores that other processes use.
//
// One worker at a time reads the network. When that is a large part of the
// work, handlers are cheap, and a second worker mostly moves cache lines. On a
// core that it has to share, it halves the rate. So such a pool uses only the
// cores that are free, and at least one. Not thread-safe.
class Crowding {
 public:
  struct Sample {
    Instant now;
    Duration polling;  // In all, spent on network traffic.
    int awake;         // Workers.
  };

  // How many of `parallelism` workers should be awake. `cores` and `runnable`
  // count for the whole machine; `runnable` is called only when it matters.
  int Limit(int parallelism, const Sample& sample, int cores,
            int (*runnable)());

 private:
  Sample last_{};
  // Moving averages.
  double polling_share_ = 0;
  double other_threads_ = 0;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_CROWDING_H_
