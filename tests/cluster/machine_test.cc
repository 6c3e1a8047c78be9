// A share of the simulator's work, here so that it also runs under sanitizers.
#include <chrono>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/sim/scenario.h"

namespace troupe::sim {
namespace {

using namespace std::chrono_literals;

TEST(Machine, SurvivesRandomFaults) {
  EXPECT_EQ(RunSeeds(40, [](uint64_t seed) { return RunChaos(seed, {}); }),
            absl::OkStatus());
}

// Members trust each other, so a corrupt packet that still parses may break a
// promise. It must not crash or hang the process.
TEST(Machine, OutlivesCorruptPackets) {
  int parsed = 0;
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    World world(seed);
    std::vector<std::string> samples;
    world.tap = [&](int, int, const membership::Packet& packet) {
      samples.push_back(packet.SerializeAsString());
    };
    ASSERT_THAT_WORLD(world.Form(4));
    world.node(3).Leave();
    world.RunFor(100ms);
    Random& random = world.random();
    for (int i = 0; i < 500; ++i) {
      std::string bytes = samples[random.Next() % samples.size()];
      bytes[random.Next() % bytes.size()] = static_cast<char>(random.Next());
      Node& node = world.node(random.Below(3));
      node.Start();
      membership::Packet packet;
      if (!packet.ParseFromString(bytes)) continue;
      ++parsed;
      node.Inject(World::AddressOf(random.Below(4)), packet);
      world.RunFor(5ms);
      EXPECT_FALSE(world.Describe().empty());
    }
  }
  EXPECT_GT(parsed, 1000);
}

}  // namespace
}  // namespace troupe::sim
