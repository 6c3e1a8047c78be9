// Random numbers for any thread. None is fit for a secret.
#ifndef TROUPE_CORE_INTERNAL_RANDOM_H_
#define TROUPE_CORE_INTERNAL_RANDOM_H_

#include <cstdint>
#include <random>

namespace troupe {

// For jitter and routing, where nothing depends on its quality.
inline std::minstd_rand& ThreadRandom() {
  thread_local std::minstd_rand random(std::random_device{}());
  return random;
}

// In [0, 1), of the same quality.
double RandomFraction();

// For ids that must differ across threads, nodes and runs. Never 0.
uint64_t RandomId();

}  // namespace troupe

#endif  // TROUPE_CORE_INTERNAL_RANDOM_H_
