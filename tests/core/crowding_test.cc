#include "core/src/crowding.h"

#include <gtest/gtest.h>

namespace troupe::internal {
namespace {

using std::chrono::microseconds;

// The limit for a pool of 8 on 8 cores, after a tenth of a second in which its
// one worker polled for `polling` of each millisecond.
int LimitAfter(microseconds polling, int (*runnable)()) {
  Crowding crowding;
  int limit = 0;
  for (int ms = 1; ms <= 100; ++ms) {
    limit = crowding.Limit(
        8, {Instant(ms * microseconds(1000)), ms * polling, 1}, 8, runnable);
  }
  return limit;
}

TEST(CrowdingTest, OnlyANetworkBoundPoolYieldsAndOnlyBusyCores) {
  // The worker and the patrol are among the runnable threads.
  EXPECT_EQ(LimitAfter(microseconds(300), [] { return 2; }), 8);
  EXPECT_EQ(LimitAfter(microseconds(300), [] { return 2 + 5; }), 3);
  EXPECT_EQ(LimitAfter(microseconds(300), [] { return 100; }), 1);
  EXPECT_EQ(LimitAfter(microseconds(10), [] { return 100; }), 8);
}

}  // namespace
}  // namespace troupe::internal
