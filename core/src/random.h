#ifndef TROUPE_CORE_SRC_RANDOM_H_
#define TROUPE_CORE_SRC_RANDOM_H_

#include <random>

namespace troupe::internal {

// For jitter and routing, where nothing depends on its quality.
inline std::minstd_rand& ThreadRandom() {
  thread_local std::minstd_rand random(std::random_device{}());
  return random;
}

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_RANDOM_H_
