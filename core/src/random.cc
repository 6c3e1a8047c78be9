#include "troupe/core/internal/random.h"

#include <algorithm>

namespace troupe {

double RandomFraction() {
  return std::uniform_real_distribution<double>()(ThreadRandom());
}

uint64_t RandomId() {
  thread_local std::mt19937_64 random = [] {
    std::random_device device;
    std::seed_seq seed = {device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  return std::max<uint64_t>(random(), 1);
}

}  // namespace troupe
