// Runs of random faults, each decided by one seed.
#ifndef TROUPE_TESTS_SIM_CHAOS_H_
#define TROUPE_TESTS_SIM_CHAOS_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "tests/sim/plugin.h"

namespace troupe::sim {

struct ChaosOptions {
  // Makes the plug-in of each run. May be empty.
  std::function<std::unique_ptr<Plugin>()> plugin;
  // Off, voters drop a member without waiting for its lease to run out.
  bool lease_wait = true;
  // Off, only the plug-in's checks can notice a lease that outlives a drop.
  bool check_leases = true;
  // Off, nodes only join, leave and restart gracefully, over a network that
  // delays but never loses, so that nothing at all may be lost.
  bool faults = true;
};

// Starts a cluster, subjects it to faults, ends them, and requires it to become
// whole and the plug-in to settle.
absl::Status RunChaos(uint64_t seed, const ChaosOptions& options);

// Runs seeds 1 to `count`, up to the first failure, whose error says how to
// replay it. The environment overrides the range:
//   TROUPE_SIM_SEED=N                       replays one seed, with a trace
//   TROUPE_SIM_SEEDS=N, TROUPE_SIM_FIRST=N  how many seeds, and from which
absl::Status RunSeeds(uint64_t count,
                      const std::function<absl::Status(uint64_t seed)>& run);

}  // namespace troupe::sim

#endif  // TROUPE_TESTS_SIM_CHAOS_H_
