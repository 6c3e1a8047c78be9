// Daemons under load on hosts of their own, and faults between the hosts.
#include "tests/system/faults/network.h"

#include "absl/strings/str_cat.h"
#include "tests/system/faults/expect.h"
#include "tests/system/faults/trial.h"

namespace troupe::test {
namespace {

// Node i is on host i, and host 3 is spare. Nothing has started.
void OnThreeHosts(const std::function<void(Trial&, Network&)>& test) {
  const bool ran = Network::Run(4, [&](Network& network) {
    Trial trial;
    for (int i = 0; i < 3; ++i) network.Place(trial[i], i);
    test(trial, network);
  });
  if (!ran) GTEST_SKIP() << "network namespaces need root";
}

// The hosts of the nodes, from the oldest member to the youngest.
std::vector<int> HostsByAge(Trial& trial) {
  std::vector<int> hosts;
  for (const Daemon* daemon : trial.ByAge()) {
    for (int i = 0; i < 3; ++i) {
      if (daemon == &trial[i]) hosts.push_back(i);
    }
  }
  return hosts;
}

TEST(Partitioned, TheOldestIsDroppedAndRejoinsWhenItHeals) {
  OnThreeHosts([](Trial& trial, Network& network) {
    TROUPE_ASSERT_OK(trial.Start());
    const std::vector<int> hosts = HostsByAge(trial);
    trial.Doom(trial[hosts[0]]);
    network.Cut(hosts[0], hosts[1]);
    network.Cut(hosts[0], hosts[2]);
    TROUPE_ASSERT_OK(trial.AwaitMembers(trial[hosts[1]], 2));
    TROUPE_ASSERT_OK(trial.AwaitAnswers({&trial[hosts[1]], &trial[hosts[2]]}));
    network.Heal();
    TROUPE_ASSERT_OK(trial.Recover());
    ASSERT_EQ(trial.Running().size(), 3);
    TROUPE_ASSERT_OK(trial.Finish());
  });
}

TEST(Partitioned, OneBrokenLinkCostsOnlyItsYoungerEnd) {
  OnThreeHosts([](Trial& trial, Network& network) {
    TROUPE_ASSERT_OK(trial.Start());
    const std::vector<int> hosts = HostsByAge(trial);
    Daemon& oldest = trial[hosts[0]];
    Daemon& bystander = trial[hosts[2]];
    trial.Doom(oldest);
    trial.Doom(trial[hosts[1]]);
    network.Cut(hosts[0], hosts[1]);
    TROUPE_ASSERT_OK(trial.AwaitMembers(bystander, 2));
    network.Heal();
    TROUPE_ASSERT_OK(trial.Recover());
    // A member that was dropped comes back as the youngest.
    EXPECT_EQ(HostsByAge(trial), (std::vector{hosts[0], hosts[2], hosts[1]}));
    TROUPE_ASSERT_OK(trial.Finish());
  });
}

TEST(Addressed, ThroughAPortMapping) {
  OnThreeHosts([](Trial& trial, Network& network) {
    constexpr int kPublicPort = 7000;
    network.Forward(3, kPublicPort, 2, trial[2].options().port);
    trial.Advertise(trial[2],
                    absl::StrCat(Network::AddressOf(3), ":", kPublicPort));
    // Settling takes every node to list it by that address.
    TROUPE_ASSERT_OK(trial.Start());
    TROUPE_ASSERT_OK(trial.Finish());
  });
}

TEST(Addressed, ByANameThatMovesToAnotherHost) {
  OnThreeHosts([](Trial& trial, Network& network) {
    constexpr char kName[] = "roamer.test";
    Daemon& roamer = trial[2];
    network.SetNames({{kName, 2}});
    trial.Advertise(roamer, absl::StrCat(kName, ":", roamer.options().port));
    TROUPE_ASSERT_OK(trial.Start());

    // The old host falls silent first, so nobody's connection is reset.
    trial.Doom(roamer);
    for (const int other : {0, 1, 3}) network.Cut(2, other);
    roamer.Kill();
    network.SetNames({{kName, 3}});
    network.Place(roamer, 3);
    TROUPE_ASSERT_OK(trial.Start());
    TROUPE_ASSERT_OK(trial.Recover());
    TROUPE_ASSERT_OK(trial.Finish());
  });
}

}  // namespace
}  // namespace troupe::test
