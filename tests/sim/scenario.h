// What the scripted stories share.
#ifndef TROUPE_TESTS_SIM_SCENARIO_H_
#define TROUPE_TESTS_SIM_SCENARIO_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "tests/sim/chaos.h"
#include "tests/sim/node.h"
#include "tests/sim/world.h"

// Fails with the state of every node of `world`.
#define ASSERT_THAT_WORLD(condition) ASSERT_TRUE(condition) << world.Describe()

namespace troupe::sim {

// Tells `story` once for each of several seeds.
inline void Tell(const std::function<void(World&)>& story,
                 const WorldOptions& options = {}, uint64_t seeds = 20) {
  const absl::Status status = RunSeeds(seeds, [&](uint64_t seed) {
    World world(seed, options);
    story(world);
    return world.status().ok() && testing::Test::HasFailure()
               ? absl::InternalError("see above")
               : world.status();
  });
  EXPECT_EQ(status, absl::OkStatus());
}

// The number of the node that is the latest view's member of that rank in age.
inline int ByAge(World& world, int rank) {
  int index = 0;
  while (world.node(index).id() != world.view().members.at(rank).id) ++index;
  return index;
}

inline std::vector<MemberId> Ids(World& world) {
  std::vector<MemberId> ids;
  for (int i = 0; i < world.size(); ++i) ids.push_back(world.node(i).id());
  return ids;
}

inline bool IsOut(World& world, int index) {
  return world.view().FindNode(world.node(index).id().node) == nullptr;
}

}  // namespace troupe::sim

#endif  // TROUPE_TESTS_SIM_SCENARIO_H_
