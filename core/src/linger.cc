#include "core/src/linger.h"

#include <chrono>

#include "core/src/machine.h"
#include "core/src/spin.h"
#include "troupe/core/internal/random.h"

namespace troupe::internal {
namespace {

using std::chrono::microseconds;

// Longer than a round trip.
constexpr microseconds kLingerTime(150);
constexpr microseconds kYieldInterval(50);
// A yield that takes this long has let another thread run.
constexpr microseconds kSharedYield(8);
constexpr int kSharedYieldsToMove = 3;
// If both threads moved at once, they would meet again.
constexpr double kChanceToMove = 0.25;
constexpr microseconds kMoveInterval(2000);

}  // namespace

void Linger::NoteTraffic(Instant now) { until_ = now + kLingerTime; }

bool Linger::Wait(Instant now) {
  if (!ExpectsTraffic(now)) return Spin();
  if (now < next_yield_) return true;
  const Instant before = std::chrono::steady_clock::now();
  if (!Spin()) return false;
  const Instant after = std::chrono::steady_clock::now();
  if (after - before < kSharedYield) {
    shared_yields_ = 0;
    next_yield_ = after + kYieldInterval;
  } else if (++shared_yields_ >= kSharedYieldsToMove && after >= next_move_ &&
             RandomFraction() < kChanceToMove) {
    shared_yields_ = 0;
    next_move_ = after + kMoveInterval;
    if (RunnableThreads() <= OnlineCores()) MoveToAnotherCore();
  }
  return true;
}

}  // namespace troupe::internal
