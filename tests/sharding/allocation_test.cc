#include "troupe/sharding/allocation.h"

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "troupe/sharding/options.h"

namespace troupe {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Balances `homes` over nodes with these versions, and returns their loads.
std::vector<int> Balance(const std::vector<std::string>& versions,
                         std::vector<int>& homes, int threshold = 1) {
  std::vector<Member> members;
  std::vector<const Member*> nodes;
  for (const std::string& version : versions) {
    members.push_back({.version = version});
  }
  for (const Member& member : members) nodes.push_back(&member);
  BalanceShards({nodes, homes, threshold});
  std::vector<int> loads(nodes.size());
  for (const int home : homes) ++loads.at(home);
  return loads;
}

TEST(Allocation, BalancesWithTheFewestMoves) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    const int nodes = 1 + random() % 9;
    std::vector<int> before(1 + random() % 100);
    // Some homes are not valid.
    for (int& home : before) home = static_cast<int>(random() % 12) - 2;
    std::vector<int> after = before;
    const std::vector<int> loads =
        Balance(std::vector<std::string>(nodes), after);

    const auto [fewest, most] = std::ranges::minmax(loads);
    ASSERT_LE(most - fewest, 1);
    for (int node = 0; node < nodes; ++node) {
      int kept = 0;
      for (size_t i = 0; i < after.size(); ++i) {
        kept += before[i] == node && after[i] == node;
      }
      ASSERT_EQ(kept,
                std::min<int>(std::ranges::count(before, node), loads[node]));
    }
  }
}

TEST(Allocation, LeavesADifferenceWithinTheThreshold) {
  std::vector<int> homes = {0, 0, 0, 0, 0, 1};
  EXPECT_THAT(Balance({"", ""}, homes, 4), ElementsAre(5, 1));
  EXPECT_THAT(Balance({"", ""}, homes, 3), ElementsAre(4, 2));
}

TEST(Allocation, PrefersTheNewerVersionAndNeverGoesBack) {
  const std::pair<std::string, std::string> kOlderAndNewer[] = {
      {"1.9", "1.10"},
      {"", "1"},
      {"1.2", "1.2.1"},
      {"2.0-rc1", "2.0"},
      {"2.0-rc1", "2.0-rc2"},
      {"2.0-rc1", "2.0.1"},
      {"v09", "v10"},
      {"99999999999999999999", "100000000000000000000"}};
  for (const auto& [older, newer] : kOlderAndNewer) {
    std::vector<int> homes(4, kNoHome);
    EXPECT_THAT(Balance({older, newer}, homes), ElementsAre(0, 4)) << newer;
    homes.assign(4, 1);
    EXPECT_THAT(Balance({newer, older}, homes), ElementsAre(2, 2)) << newer;
  }
}

// Nodes of different releases must agree. This is the library's own vector.
TEST(Allocation, TheHashIsXxh3) {
  EXPECT_EQ(HashEntityId(""), 0x2d06800538d394c2u);
}

TEST(EntityId, IsUtf8OfUpToOneKibibyte) {
  for (const std::string& id :
       std::vector<std::string>{"a", "a/b c%", "é", "€", "\U0010ffff",
                                std::string(1, '\0'), std::string(1024, 'x')}) {
    EXPECT_TRUE(CheckEntityId(id).ok()) << id;
  }
  for (const std::string& id : std::vector<std::string>{
           "", std::string(1025, 'x'), "\x80", "\xc3", "\xc3(", "\xc0\x80",
           "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff"}) {
    EXPECT_FALSE(CheckEntityId(id).ok()) << testing::PrintToString(id);
  }
}

TEST(EntityOptions, AFaultNamesItsField) {
  const auto fault = [](std::string_view name, const EntityOptions& options) {
    return std::string(CheckEntityType(name, options).message());
  };
  EXPECT_EQ(fault("bank.Account-2_b", {}), "");
  EXPECT_THAT(fault("a/b", {}), HasSubstr("\"a/b\""));
  EXPECT_THAT(fault("..", {}), HasSubstr("name"));
  EXPECT_THAT(fault("a", {.shards = 0}), HasSubstr("shards"));
  EXPECT_THAT(fault("a", {.shards = kMaxShards + 1}), HasSubstr("shards"));
  EXPECT_THAT(fault("a", {.passivate_after = Duration(0)}),
              HasSubstr("passivate_after"));
  EXPECT_THAT(fault("a", {.buffer_limit = 0}), HasSubstr("buffer_limit"));
  EXPECT_THAT(fault("a", {.rebalance_threshold = 0}), HasSubstr("threshold"));
  EXPECT_THAT(fault("a", {.max_moves = 0}), HasSubstr("max_moves"));
}

}  // namespace
}  // namespace troupe
