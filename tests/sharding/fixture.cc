#include "tests/sharding/fixture.h"

#include <algorithm>
#include <stdexcept>
#include <thread>
#include <utility>

namespace troupe::test::sharding {
namespace {

constexpr Duration kPollInterval = std::chrono::milliseconds(2);

}  // namespace

void Observer::OnStarted(const std::string& id) {
  const Lock lock(mutex_);
  ++starts_[id];
  if (live_.contains(id)) ++duplicates;
  live_.insert(id);
}

void Observer::OnEnded(const std::string& id) {
  const Lock lock(mutex_);
  live_.erase(live_.find(id));
}

int Observer::Starts(const std::string& id) {
  const Lock lock(mutex_);
  return starts_[id];
}

int Observer::Live() {
  const Lock lock(mutex_);
  return live_.size();
}

Tallier::Tallier(Observer* observer, std::string node)
    : observer_(*observer), node_(std::move(node)) {
  if (id_ == "broken") throw std::runtime_error("broken on purpose");
  if (id_ == "padded") state().set_padding("initial");
  observer_.OnStarted(id_);
}

void Tallier::On(const Bump& bump) {
  if (stashing_) return Stash(bump);
  ++observer_.bumps;
  Count(bump, state());
}

Tally Tallier::On(const Read&) {
  Tally tally = state();
  tally.set_node(node_);
  tally.set_id(id_);
  tally.set_path(Self().Path());
  return tally;
}

Task<absl::Status> Tallier::On(Relay relay) {
  if (relay.via().empty()) {
    On(Bump());
    co_return absl::OkStatus();
  }
  const AnyRef next = Sibling(relay.via(0));
  relay.mutable_via()->DeleteSubrange(0, 1);
  co_return (co_await next.Ask<Done>(std::move(relay), kPatience)).status();
}

Task<> Tallier::On(const Block& block) {
  SetReentrant(block.reentrant());
  ++observer_.blocked;
  while (!observer_.latch_open) {
    if (block.reentrant()) {
      co_await Sleep(kPollInterval);
    } else {
      std::this_thread::sleep_for(kPollInterval);
    }
  }
  On(Bump());
}

Bump Numbered(uint32_t sender, uint64_t number) {
  Bump bump;
  bump.set_sender(sender);
  bump.set_number(number);
  return bump;
}

void Count(const Bump& bump, Tally& tally) {
  tally.set_count(tally.count() + 1);
  if (bump.number() == 0) return;
  auto& last = *tally.mutable_last_numbers();
  while (last.size() <= static_cast<int>(bump.sender())) last.Add(0);
  if (std::exchange(last[bump.sender()], bump.number()) + 1 != bump.number()) {
    tally.set_out_of_order(tally.out_of_order() + 1);
  }
}

Tally TestNode::Read(std::string_view id) const {
  absl::StatusOr<Tally> tally = Get(id).Ask(sharding::Read(), kPatience).Wait();
  EXPECT_TRUE(tally.ok()) << tally.status();
  return std::move(tally).value_or(Tally());
}

TestNode& ShardingTest::Launch(int index) {
  auto node = std::make_unique<TestNode>();
  node->address = "node" + std::to_string(index) + ":1";
  ClusterOptions options = cluster_options_;
  for (const auto& [number, other] : nodes_) {
    options.seeds.push_back(other->address);
  }
  node->system = std::make_unique<ActorSystem>();
  if (store_) {
    node->journal = Journal::Open(*node->system, Faulty(store_, faults_),
                                  {.patience = std::chrono::milliseconds(200)})
                        .value();
  }
  node->remote =
      Remote::Start(*node->system, network_.MakeTransport(node->address),
                    remote_options_)
          .value();
  node->cluster =
      Cluster::Create(*node->system, *node->remote, std::move(options)).value();
  node->sharding =
      Sharding::Create(*node->system, *node->remote, *node->cluster,
                       {{"tally", props_(node->address), entity_options_}},
                       singletons_ ? singletons_(node->address)
                                   : std::vector<SingletonType>())
          .value();
  node->cluster->Start();
  return *(nodes_[index] = std::move(node));
}

void ShardingTest::Form(int count) {
  for (int i = 0; i < count; ++i) {
    ASSERT_EQ(Launch(i).cluster->AwaitReady(kPatience), absl::OkStatus());
  }
  AwaitBalance(count);
}

void ShardingTest::Leave(int index) {
  EXPECT_EQ(node(index).cluster->Leave(kPatience), absl::OkStatus());
  nodes_.erase(index);
}

std::map<std::string, int> ShardingTest::Loads() {
  std::map<std::string, int> loads;
  const auto shards =
      nodes_.begin()->second->sharding->ListShards("tally").Wait();
  if (!shards.ok()) return loads;
  for (const ShardInfo& shard : *shards) ++loads[shard.node];
  return loads;
}

void ShardingTest::AwaitBalance(size_t hosts) {
  const int share = entity_options_.shards / hosts;
  ASSERT_TRUE(Eventually([&] {
    int total = 0;
    for (const auto& [address, load] : Loads()) {
      if (load != share && load != share + 1) return false;
      total += load;
    }
    return total == entity_options_.shards && Loads().size() == hosts;
  })) << testing::PrintToString(Loads());
}

std::string ShardingTest::IdOn(int index) {
  for (int i = 0;; ++i) {
    std::string id = "found-" + std::to_string(i);
    if (HasFailure() || node(index).Read(id).node() == node(index).address) {
      return id;
    }
  }
}

}  // namespace troupe::test::sharding
