#include "troupe/core/mutex.h"

#include <thread>

namespace troupe {

void SpinLock::Contend() {
  constexpr int kSpinsBeforeYield = 200;
  int spins = 0;
  do {
    while (held_.load(std::memory_order_relaxed)) {
      if (spins < kSpinsBeforeYield) {
        ++spins;
      } else {
        std::this_thread::yield();
      }
    }
  } while (held_.exchange(true, std::memory_order_acquire));
}

}  // namespace troupe
