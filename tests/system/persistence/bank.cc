#include "tests/system/persistence/bank.h"

#include <algorithm>

#include "absl/strings/substitute.h"
#include "troupe/core/system.h"
#include "troupe/persistence/query.h"

namespace troupe::test {
namespace {

constexpr char kYaml[] = R"(
journal:
  url: '$0'
actors:
  teller: {type: test.Teller}
entities:
  account: {type: troupe.demo.Account, shards: $1, shard_function: leading_number}
  vault: {type: test.Vault, shards: $1, shard_function: leading_number}
)";

}  // namespace

Bank::Bank(StoreServer& store, int nodes)
    : store_(store),
      cluster_(absl::Substitute(kYaml, store.url(), kShards), nodes,
               TROUPE_BANK) {
  for (Daemon& daemon : cluster_) {
    daemon.options().prefix = {"env", "TROUPE_BANK=" + folder_.Path("")};
  }
}

bool Bank::Start() { return cluster_.Start() && AwaitSpread(); }

bool Bank::AwaitSpread() {
  return cluster_.AwaitWhole() && Eventually([this] {
           const size_t share =
               kShards / std::ranges::count_if(cluster_, &Daemon::Running);
           return std::ranges::all_of(cluster_, [&](Daemon& daemon) {
             return !daemon.Running() || ShardsOf(daemon).size() == share;
           });
         });
}

std::vector<uint32_t> Bank::ShardsOf(Daemon& owner) {
  const auto listed = owner.Shards("vault").value_or(v1::ListShardsResponse());
  std::vector<uint32_t> shards;
  for (const auto& shard : listed.shards()) {
    if (shard.node() == owner.address()) shards.push_back(shard.id());
  }
  return shards;
}

absl::StatusOr<std::vector<int64_t>> StoredDeposits(const StoreServer& store,
                                                    const std::string& type,
                                                    const std::string& id) {
  ActorSystem system;
  const auto journal = Journal::Open(system, store.Connector());
  if (!journal.ok()) return journal.status();
  const auto cursor = QueryEvents(*journal, {type, id});
  std::vector<int64_t> amounts;
  while (true) {
    const auto page = cursor->Next().Wait();
    if (!page.ok()) return page.status();
    if (page->empty()) return amounts;
    for (const StoredEvent& event : *page) {
      if (event.sequence != amounts.size() + 1) {
        return absl::DataLossError("the sequence numbers skip or repeat");
      }
      amounts.push_back(event.As<demo::Deposited>().value().amount());
    }
  }
}

demo::Deposit DepositOf(int64_t amount) {
  demo::Deposit deposit;
  deposit.set_amount(amount);
  return deposit;
}

bank::Sweep SweepOf(const std::vector<uint32_t>& shards, uint32_t vaults,
                    uint32_t deposits, int64_t balance) {
  bank::Sweep sweep;
  sweep.mutable_shards()->Add(shards.begin(), shards.end());
  sweep.set_vaults(vaults);
  sweep.set_deposits(deposits);
  sweep.set_balance(balance);
  return sweep;
}

}  // namespace troupe::test
