#include "tests/sim/chaos.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/common/environment.h"
#include "tests/sim/node.h"
#include "tests/sim/world.h"

namespace troupe::sim {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxNodes = 7;
constexpr int kSeeds = 3;
// Generous: a drop that is under way must finish before its victim can rejoin.
constexpr Duration kRecoveryLimit = 12s;
constexpr Duration kFailoverLimit = 4500ms;
constexpr Duration kSettleLimit = 30s;

// One run. It keeps to what the promises assume: clocks stay within 5%, no data
// directory goes back, and a majority of the seeds never start afresh while
// they might be cut off from a running cluster.
class Chaos {
 public:
  Chaos(uint64_t seed, const ChaosOptions& options)
      : faults_(options.faults),
        plugin_(options.plugin ? options.plugin() : nullptr),
        world_(seed, {.plugin = plugin_.get(),
                      .seeds = kSeeds,
                      .lease_wait = options.lease_wait,
                      .check_leases = options.check_leases}) {}

  absl::Status Run() {
    Begin();
    const Duration pace = random_.Between(300ms, 3s);
    for (const Duration end = world_.now() + random_.Between(4s, 16s);
         world_.now() < end && world_.status().ok();) {
      faults_ ? Strike() : Churn();
      // Faults in quick succession land inside the reaction to the first.
      world_.RunFor(random_.Between(0ms, random_.Percent(30) ? 10ms : pace));
    }
    Calm();
    if (Recover() && faults_ && random_.Percent(25)) CrashOneForGood();
    if (plugin_ != nullptr && world_.status().ok()) Settle();
    return world_.status();
  }

 private:
  Node& Any() { return world_.node(random_.Below(world_.size())); }

  void Begin() {
    const int count = 2 + random_.Below(kMaxNodes - 1);
    const bool zoned = random_.Percent(20);
    for (int i = 0; i < count; ++i) {
      Node& node = world_.node(i);
      if (zoned) node.options.zone = absl::StrCat(random_.Below(3));
      world_.After(random_.Between(0ms, 300ms), [&node] { node.Start(); });
      if (faults_) Drift(node);
    }
    if (faults_ && random_.Percent(25)) {
      world_.RunFor(random_.Between(300ms, 700ms));  // Strike at the founding.
    } else {
      world_.RunFor(300ms);
      Require(world_.RunUntilWhole(5s), "the cluster did not form");
    }
  }

  void Strike() {
    const int dice = random_.Below(100);
    if (dice < 15) {
      Any().Crash();
    } else if (dice < 24) {
      Any().CrashAfterWrites(1 + random_.Below(4));
    } else if (dice < 34) {
      Any().Pause(random_.Between(100ms, 6s));
    } else if (dice < 45) {
      CutLinks(random_.Below(world_.size()));
    } else if (dice < 54) {
      Ambush();
    } else if (dice < 63) {
      world_.Trace("network", "heals");
      world_.network().Heal();
    } else if (dice < 70) {
      ChangeWeather();
    } else if (dice < 73) {
      Drift(Any());
    } else if (dice < 75) {
      Wipe();
    } else {
      Churn();
    }
  }

  void Churn() {
    const int dice = random_.Below(100);
    const int index = random_.Below(world_.size());
    if (dice < 40) {
      if (MayStartAfresh(index) && (faults_ || AnotherStays(index))) {
        world_.node(index).Leave();
      }
    } else if (dice < 50 && world_.size() < kMaxNodes) {
      world_.node(world_.size()).Start();
    } else {
      for (int i = 0; i < world_.size(); ++i) {
        const int next = (index + i) % world_.size();
        if (world_.node(next).running()) continue;
        Restart(next);
        break;
      }
    }
  }

  void Restart(int index) {
    Node& node = world_.node(index);
    if (!node.running() && index >= kSeeds && random_.Percent(30)) {
      node.MoveTo(absl::StrCat("n", index, ":", ++last_port_));
    }
    node.Start();
  }

  // Cuts links in the middle of a decision, which takes too little time to be
  // hit by chance.
  void Ambush() {
    packets_to_ambush_ = 1 + random_.Below(30);
    world_.tap = [this](int from, int, const membership::Packet& packet) {
      if ((packet.has_paxos() || packet.has_update()) &&
          --packets_to_ambush_ == 0) {
        CutLinks(from);
      }
    };
    Churn();
  }

  void CutLinks(int a) {
    const int b = (a + 1 + random_.Below(world_.size() - 1)) % world_.size();
    const int shape = random_.Below(5);
    std::vector<int> side = {a};
    for (int i = 0; i < world_.size(); ++i) {
      if (i == a) continue;
      if (shape == 0 && random_.Percent(35)) side.push_back(i);
      if (shape == 1) world_.network().CutOneWay(a, i);
      if (shape == 2) world_.network().CutOneWay(i, a);
    }
    if (shape == 0) world_.Partition(side);
    if (shape == 3) world_.network().Cut(a, b);
    if (shape == 4) world_.network().CutOneWay(a, b);
    if (world_.tracing()) {
      const std::string other = absl::StrCat(b);
      const std::string what[] = {"from the rest", "outwards", "inwards",
                                  "from " + other, "towards " + other};
      world_.Trace("network", absl::StrCat("cuts ", absl::StrJoin(side, ","),
                                           " ", what[shape]));
    }
  }

  void ChangeWeather() {
    Weather& weather = world_.network().weather;
    weather.max_delay =
        random_.Between(1ms, random_.Percent(30) ? 600ms : 40ms);
    weather.loss_percent = random_.Below(40);
    weather.duplicate_percent = random_.Below(15);
    weather.straggler_percent = random_.Below(5);
    if (world_.tracing()) {
      world_.Trace("network", absl::StrCat("loses ", weather.loss_percent,
                                           "%, delays up to ",
                                           FormatDuration(weather.max_delay)));
    }
  }

  void Drift(Node& node) { node.SetClockRate(950 + 50 * random_.Below(3)); }

  // At most one voter ever loses its disk, and only while two others can go on.
  void Wipe() {
    const int index = random_.Below(world_.size());
    if (wiped_ || !world_.IsWhole() || world_.view().voters.size() < 3 ||
        !MayStartAfresh(index)) {
      return;
    }
    wiped_ = true;
    world_.node(index).Crash();
    world_.node(index).Trace("loses its data directory");
    world_.node(index).Wipe();
  }

  bool MayStartAfresh(int index) {
    for (int i = 0; i < std::min(kSeeds, world_.size()); ++i) {
      const Node& seed = world_.node(i);
      if (index < kSeeds && i != index &&
          (seed.leaving() || !seed.disk().holding)) {
        return false;
      }
    }
    return index >= kSeeds || world_.size() >= kSeeds;
  }

  bool AnotherStays(int index) {
    for (int i = 0; i < world_.size(); ++i) {
      const Node& node = world_.node(i);
      if (i != index && node.running() && !node.leaving() &&
          node.phase() == NodePhase::kUp) {
        return true;
      }
    }
    return false;
  }

  void Calm() {
    world_.Trace("network", "calms down");
    world_.network().Heal();
    world_.network().weather = {};
    world_.tap = nullptr;
    for (int i = 0; i < world_.size(); ++i) world_.node(i).CrashAfterWrites(0);
    if (plugin_ != nullptr) plugin_->Calm();
  }

  // Every node comes back, as soon as it has finished leaving.
  bool Recover() {
    const auto whole = [&] {
      for (int i = 0; i < world_.size(); ++i) Restart(i);
      return world_.IsWhole();
    };
    return Require(world_.RunUntil(whole, kRecoveryLimit),
                   "the cluster did not become whole");
  }

  void CrashOneForGood() {
    // Accusations from the bad times must pass first.
    world_.RunFor(1s);
    if (!Recover() || world_.size() < 3) return;
    Node& victim = Any();
    victim.Crash();
    const auto gone = [&] {
      return world_.view().FindNode(victim.id().node) == nullptr;
    };
    Require(world_.RunUntil(gone, kFailoverLimit), "failover was too slow");
    Require(world_.RunUntilWhole(kRecoveryLimit), "failover did not finish");
  }

  void Settle() {
    absl::Status last = absl::InternalError("the cluster fell apart again");
    const auto settled = [&] {
      return world_.IsWhole() && (last = plugin_->CheckSettled()).ok();
    };
    if (!world_.RunUntil(settled, kSettleLimit)) {
      Require(false, std::string(last.message()));
    }
  }

  bool Require(bool holds, const std::string& otherwise) {
    if (!holds) world_.Fail(absl::StrCat(otherwise, "\n", world_.Describe()));
    return holds;
  }

  const bool faults_;
  const std::unique_ptr<Plugin> plugin_;
  World world_;
  Random& random_ = world_.random();
  int last_port_ = 1;
  int packets_to_ambush_ = 0;
  bool wiped_ = false;
};

}  // namespace

absl::Status RunChaos(uint64_t seed, const ChaosOptions& options) {
  return Chaos(seed, options).Run();
}

absl::Status RunSeeds(uint64_t count,
                      const std::function<absl::Status(uint64_t seed)>& run) {
  count = test::NumberFrom("TROUPE_SIM_SEEDS", count);
  const uint64_t first = test::NumberFrom(
      "TROUPE_SIM_SEED", test::NumberFrom("TROUPE_SIM_FIRST", 1));
  if (std::getenv("TROUPE_SIM_SEED") != nullptr) count = 1;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    if (const absl::Status result = run(seed); !result.ok()) {
      return absl::InternalError(absl::StrCat(
          "replay with TROUPE_SIM_SEED=", seed, "; ", result.message()));
    }
  }
  return absl::OkStatus();
}

}  // namespace troupe::sim
