#ifndef TROUPE_BENCH_CLUSTER_SOAK_H_
#define TROUPE_BENCH_CLUSTER_SOAK_H_

namespace troupe::test {

// Runs three daemons under a mixed load, through kills, restarts and pauses.
// Ends the process with an error if a checker finds anything, or if a node's
// memory, threads or descriptors are not level. The first node is only ever
// paused, so that a leak has the whole run to show.
//
// TROUPE_SOAK_SECONDS  its length, by default 1200
// TROUPE_SOAK_REST     the most seconds from a recovery to the next fault, 6
// TROUPE_SOAK_SEED     chooses the faults, 1
void Soak();

}  // namespace troupe::test

#endif  // TROUPE_BENCH_CLUSTER_SOAK_H_
