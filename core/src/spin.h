#ifndef TROUPE_CORE_SRC_SPIN_H_
#define TROUPE_CORE_SRC_SPIN_H_

#include <atomic>
#include <chrono>
#include <thread>

#include "troupe/core/time.h"

namespace troupe::internal {

// One step of waiting by spinning. False means that the caller should sleep.
//
// Beside a thread that computes, a yield gives up a whole time slice, whereas a
// sleeper is run as soon as it is woken. So after one such yield, nobody in
// this process spins for a while.
inline bool Spin() {
  constexpr std::chrono::milliseconds kTimeSlice(2);
  constexpr std::chrono::milliseconds kAbstainFor(100);
  static std::atomic<Instant> abstain_until = Instant();

  const Instant before = std::chrono::steady_clock::now();
  if (before < abstain_until.load(std::memory_order_relaxed)) return false;
  std::this_thread::yield();
  const Instant after = std::chrono::steady_clock::now();
  if (after - before >= kTimeSlice)
    abstain_until.store(after + kAbstainFor, std::memory_order_relaxed);
  return true;
}

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_SPIN_H_
