// How membership scales. Times are simulated, so they hold on any machine.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "tests/sim/scenario.h"

namespace troupe::sim {
namespace {

using namespace std::chrono_literals;

struct Figures {
  Duration form{};
  Duration failover{};
  double bytes_per_second = 0;  // To and from the average idle non-voter.
};

void Measure(int count, Figures& figures) {
  World world(1);
  for (int i = 0; i < count; ++i) {
    Node& node = world.node(i);
    world.After(world.random().Between(0ms, 2s), [&node] { node.Start(); });
  }
  world.RunFor(2s);
  ASSERT_THAT_WORLD(world.RunUntilWhole(28s));
  figures.form = world.now();

  std::vector<bool> counted;
  for (int i = 0; i < count; ++i) {
    counted.push_back(i >= 3 && !world.view().IsVoter(world.node(i).id().node));
  }
  const double non_voters = std::count(counted.begin(), counted.end(), true);
  world.tap = [&](int from, int to, const membership::Packet& packet) {
    figures.bytes_per_second +=
        packet.ByteSizeLong() * (counted[from] + counted[to]) / non_voters / 5;
  };
  world.RunFor(5s);
  world.tap = nullptr;

  world.node(ByAge(world, 0)).Crash();
  const Duration crashed_at = world.now();
  ASSERT_THAT_WORLD(world.RunUntilWhole(6s));
  figures.failover = world.now() - crashed_at;
  std::printf(
      "%d nodes started over 2s: whole at %s; whole again %s after "
      "the oldest crashes; a non-voter moves %.0f bytes a second\n",
      count, FormatDuration(figures.form).c_str(),
      FormatDuration(figures.failover).c_str(), figures.bytes_per_second);
}

void CompareWithTen(int count) {
  Figures small;
  Figures large;
  Measure(10, small);
  Measure(count, large);
  EXPECT_LE(large.bytes_per_second, 2 * small.bytes_per_second);
}

TEST(Scale, AHundredNodes) { CompareWithTen(100); }

// Run it with --gtest_also_run_disabled_tests: it takes a gigabyte.
TEST(Scale, DISABLED_AThousandNodes) { CompareWithTen(1000); }

}  // namespace
}  // namespace troupe::sim
