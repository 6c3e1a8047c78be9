#include "tests/sim/chaos.h"

#include <cstdint>

#include "absl/status/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace troupe::sim {
namespace {

using ::testing::HasSubstr;

absl::Status RunMany(uint64_t count, const ChaosOptions& options) {
  return RunSeeds(count,
                  [&](uint64_t seed) { return RunChaos(seed, options); });
}

TEST(MembershipChaos, StaysSafeAndRecovers) {
  EXPECT_EQ(RunMany(2000, {}), absl::OkStatus());
}

TEST(MembershipChaos, JoinsAndLeavesComplete) {
  EXPECT_EQ(RunMany(300, {.faults = false}), absl::OkStatus());
}

TEST(MembershipChaos, CatchesADropThatDoesNotWaitForTheLease) {
  const absl::Status status = RunMany(2000, {.lease_wait = false});
  EXPECT_THAT(status.ToString(), HasSubstr("lease"));
  EXPECT_THAT(status.ToString(), HasSubstr("replay with TROUPE_SIM_SEED="));
}

TEST(MembershipChaos, ASeedReplaysTheSameRun) {
  const absl::Status first = RunMany(2000, {.lease_wait = false});
  ASSERT_FALSE(first.ok());
  EXPECT_EQ(RunMany(2000, {.lease_wait = false}), first);
}

}  // namespace
}  // namespace troupe::sim
