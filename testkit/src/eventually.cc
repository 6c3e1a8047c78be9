#include "troupe/testkit/eventually.h"

#include <algorithm>
#include <chrono>
#include <thread>

namespace troupe::testkit {

bool Poll(const std::function<bool()>& condition, Duration within) {
  constexpr Duration kShortestSleep = std::chrono::milliseconds(1);
  constexpr Duration kLongestSleep = std::chrono::milliseconds(10);
  const Instant start = BootTime();
  for (Duration waited{}; !condition(); waited = BootTime() - start) {
    if (waited >= within) return false;
    std::this_thread::sleep_for(
        std::clamp(waited / 10, kShortestSleep, kLongestSleep));
  }
  return true;
}

void Eventually(const std::function<bool()>& condition, Duration within,
                Where where) {
  if (Poll(condition, within)) return;
  FailTest("The condition was still false after " + FormatDuration(within),
           where);
}

}  // namespace troupe::testkit
