// Replicated data under faults, on the production replicator.
#include <algorithm>
#include <any>
#include <chrono>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cluster/src/data/replicator.h"
#include "tests/sim/scenario.h"

namespace troupe::sim {
namespace {

using namespace std::chrono_literals;
using data::Direction;
using data::Quorum;

class Holder;

// Each write adds a new id to a GSet and one to a counter, in one batch. So the
// set says what the counter should be, whatever crashes have lost.
class Replication final : public Plugin {
 public:
  explicit Replication(data::ReplicatorOptions options) : options(options) {}

  std::unique_ptr<Process> Start(Environment& environment,
                                 ClusterOptions&) override;
  absl::Status Check() override { return absl::OkStatus(); }
  void Calm() override { writing = false; }
  absl::Status CheckSettled() override;

  const data::ReplicatorOptions options;
  bool writing = true;
  bool lossless = false;  // No node crashes, and one always stays.
  bool pruning = false;
  std::map<std::string, Holder*> holders;  // By address.
  size_t written = 0;
  // Writes that pruning may leave out of the counter: those made under a lease,
  // until every member has them.
  std::set<std::string> exposed;
  size_t sent_bytes = 0;
};

class Holder final : public Process {
 public:
  Holder(Replication& run, Environment& environment)
      : run_(run),
        environment_(environment),
        address_(environment.address()),
        machine_(run.options, environment.Random(UINT64_MAX)) {
    run_.holders[address_] = this;
    KeepWriting();
  }
  ~Holder() override { run_.holders.erase(address_); }

  void OnView(const std::shared_ptr<const View>& view, MemberId self) override {
    machine_.OnView(*view, self);
    Step();
  }
  void OnLease(Instant until) override { machine_.OnLease(lease_ = until); }
  void OnUnreachable(const std::vector<MemberId>& members) override {
    machine_.OnUnreachable(members);
    Step();
  }
  void OnLeaving(std::function<void()> done) override {
    leaving_ = true;
    Await(Direction::kSpread, Quorum::kReachable,
          [done](const absl::Status&) { done(); });
  }
  void OnDropped() override { machine_.OnDropped(); }
  void Receive(Lane, const std::string&, const std::any& message) override {
    machine_.Receive(std::any_cast<data::Packet>(message), environment_.Now());
    Step();
  }

  void Await(Direction direction, Quorum quorum, data::Callback done) {
    machine_.Await(direction, quorum, environment_.Now() + 2s, std::move(done));
    Step();
  }

  // Gives the id.
  std::string Write() {
    const std::string id = absl::StrCat(++run_.written);
    const std::string word = absl::StrCat(environment_.Random(8));
    Update<GSet>("ids", [&](GSet set) { set.Add(id); });
    Update<GCounter>("count", [](GCounter count) { count.Increment(); });
    Update<ORMap<ORMap<PNCounter>>>("map", [&](ORMap<ORMap<PNCounter>> map) {
      environment_.Random(4) == 0 ? map.Remove(word)
                                  : map[word][word].Decrement();
    });
    Update<LWWRegister>("last", [&](LWWRegister cell) { cell.Set(id); });
    if (environment_.Now() < lease_) run_.exposed.insert(id);
    Await(Direction::kSpread, Quorum::kAll,
          [&run = run_, id](const absl::Status& status) {
            if (status.ok()) run.exposed.erase(id);
          });
    return id;
  }

  template <class T>
  typename T::Value Get(const std::string& key) {
    typename T::Value value{};
    machine_.database()
        .Read(key, T::TypeName(),
              [&](const std::string&, const data::Place& place) {
                value = T(place).value();
              })
        .IgnoreError();
    return value;
  }
  const data::Store& store() { return machine_.database().store(); }

 private:
  template <class T, class Change>
  void Update(const std::string& key, Change change) {
    const Instant now = environment_.Now();
    const absl::Status status =
        machine_.Writable(now, now.time_since_epoch() / 1us)
            .Update(key, T::TypeName(),
                    [&](const data::Place& place) { change(T(place)); });
    if (!status.ok()) environment_.Fail(status.ToString());
  }

  void KeepWriting() {
    environment_.After(environment_.Random(1000) * 1ms, [this] {
      if (!run_.writing || leaving_) return;
      Write();
      KeepWriting();
    });
  }

  void Step() {
    const Instant now = environment_.Now();
    data::Replicator::Effects effects = machine_.Advance(now);
    for (data::Outgoing& outgoing : effects.send) {
      run_.sent_bytes += outgoing.packet.ByteSizeLong();
      const Lane lane =
          outgoing.packet.has_piece() ? Lane::kData : Lane::kControl;
      environment_.Send(lane, outgoing.address, std::move(outgoing.packet));
    }
    if (effects.wake >= wake_) return;
    wake_ = effects.wake;
    environment_.After(wake_ - now + 1ms, [this, due = wake_] {
      if (wake_ != due) return;
      wake_ = membership::kNever;
      Step();
    });
  }

  Replication& run_;
  Environment& environment_;
  const std::string address_;
  data::Replicator machine_;
  Instant wake_ = membership::kNever;
  Instant lease_ = Instant::min();
  bool leaving_ = false;
};

std::unique_ptr<Process> Replication::Start(Environment& environment,
                                            ClusterOptions&) {
  return std::make_unique<Holder>(*this, environment);
}

absl::Status Replication::CheckSettled() {
  if (holders.empty()) return absl::OkStatus();
  Holder& first = *holders.begin()->second;
  for (const auto& [address, holder] : holders) {
    if (holder->store() != first.store()) {
      return absl::InternalError("the replica differs on " + address);
    }
  }
  const GSet::Value ids = first.Get<GSet>("ids");
  const size_t count = first.Get<GCounter>("count");
  const size_t doubtful = std::ranges::count_if(
      exposed,
      [&](const std::string& id) { return pruning && ids.contains(id); });
  if (count > ids.size() || count < ids.size() - doubtful ||
      (lossless && ids.size() != written)) {
    return absl::InternalError(absl::StrCat("the count is ", count, " after ",
                                            ids.size(), " of ", written,
                                            " writes"));
  }
  std::set<data::ReplicaId> sharers;
  for (const data::Dot share : first.store().shares())
    sharers.insert(share.replica);
  if (pruning && sharers.size() > holders.size()) {
    return absl::InternalError(
        absl::StrCat(sharers.size(), " replicas have shares"));
  }
  return absl::OkStatus();
}

absl::Status RunReplication(const data::ReplicatorOptions& options,
                            bool pruning) {
  const auto make = [&] {
    auto plugin = std::make_unique<Replication>(options);
    plugin->pruning = pruning;
    return plugin;
  };
  return RunSeeds(
      30, [&](uint64_t seed) { return RunChaos(seed, {.plugin = make}); });
}

TEST(Replication, ConvergesAfterRandomFaults) {
  EXPECT_EQ(RunReplication({}, false), absl::OkStatus());
}

TEST(Replication, ConvergesWhilePruningWithAShortHistoryAndSmallPieces) {
  EXPECT_EQ(RunReplication(
                {.prune_after = 2s, .history_capacity = 20, .piece_bytes = 500},
                true),
            absl::OkStatus());
}

// Tells `story` to five nodes that all write.
void TellWriters(const data::ReplicatorOptions& options,
                 const std::function<void(World&, Replication&)>& story) {
  EXPECT_EQ(RunSeeds(3,
                     [&](uint64_t seed) {
                       Replication run(options);
                       run.lossless = true;
                       World world(seed, {.plugin = &run});
                       if (world.Form(5)) story(world, run);
                       run.Calm();
                       if (world.RunUntil(
                               [&] { return run.CheckSettled().ok(); }, 20s)) {
                         return absl::OkStatus();
                       }
                       return world.status().ok() ? run.CheckSettled()
                                                  : world.status();
                     }),
            absl::OkStatus());
}

TEST(Replication, BothSidesOfALongPartitionKeepTheirWrites) {
  TellWriters({}, [](World& world, Replication&) {
    world.Partition({ByAge(world, 0), ByAge(world, 3)});
    world.RunFor(30s);
    world.network().Heal();
    ASSERT_THAT_WORLD(world.RunUntilWhole(10s));
  });
}

TEST(Replication, ASideThatWasPrunedLosesOnlyIncrementsOfItsLastLease) {
  TellWriters({.prune_after = 4s}, [](World& world, Replication& run) {
    run.pruning = true;
    world.RunFor(3s);
    world.Partition({ByAge(world, 0), ByAge(world, 3)});
    world.RunFor(30s);
    world.network().Heal();
    ASSERT_THAT_WORLD(world.RunUntilWhole(10s));
  });
}

TEST(Replication, AMajorityReadSeesAMajorityWriteThroughARestart) {
  TellWriters({}, [](World& world, Replication& run) {
    run.Calm();
    const auto holder = [&](int index) -> Holder& {
      return *run.holders.at(World::AddressOf(index));
    };
    world.RunFor(1s);
    world.Partition({3, 4});
    const std::string id = holder(0).Write();
    bool done = false;
    holder(0).Await(Direction::kSpread, Quorum::kMajority,
                    [&](const absl::Status& status) { done = status.ok(); });
    ASSERT_THAT_WORLD(world.RunUntil([&] { return done; }, 1s));
    world.node(2).Crash();
    world.node(2).Start();
    world.network().Heal();
    done = false;
    holder(4).Await(
        Direction::kGather, Quorum::kMajority, [&](const absl::Status& status) {
          done = status.ok() && holder(4).Get<GSet>("ids").contains(id);
        });
    ASSERT_THAT_WORLD(world.RunUntil([&] { return done; }, 3s));
  });
}

TEST(Replication, RepairSendsOnlyWhatWasMissedAndRestSendsNothing) {
  TellWriters({}, [](World& world, Replication& run) {
    run.Calm();
    Holder& writer = *run.holders.at(World::AddressOf(0));
    for (int i = 0; i < 500; ++i) writer.Write();
    world.RunFor(3s);
    const size_t at_rest = run.sent_bytes;
    world.RunFor(10s);
    EXPECT_EQ(run.sent_bytes, at_rest);

    // Long enough for a drop.
    world.Partition({4});
    world.RunFor(5s);
    writer.Write();
    world.RunFor(3s);
    const size_t before = run.sent_bytes;
    world.network().Heal();
    ASSERT_THAT_WORLD(
        world.RunUntil([&] { return run.CheckSettled().ok(); }, 10s));
    EXPECT_LT(run.sent_bytes - before, 5000);
  });
}

}  // namespace
}  // namespace troupe::sim
