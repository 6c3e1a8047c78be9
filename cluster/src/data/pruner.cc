#include "cluster/src/data/pruner.h"

#include <chrono>

#include "cluster/src/data/counter.h"
#include "cluster/src/data/layout.h"

namespace troupe::data {
namespace {

constexpr std::chrono::seconds kStepTimeout(10);
constexpr int kLooksPerPeriod = 4;

}  // namespace

void Pruner::OnView(bool leading, uint64_t number) {
  view_ = number;
  if (std::exchange(leading_, leading) && !leading) {
    ++term_;
    unclaimed_since_.clear();
    departed_.clear();
  }
}

std::set<ReplicaId> Pruner::Unclaimed() const {
  std::set<ReplicaId> replicas;
  const std::set<Dot>& shares = database_.store().shares();
  for (auto share = shares.begin(); share != shares.end();
       share = shares.upper_bound({share->replica, UINT64_MAX})) {
    replicas.insert(share->replica);
  }
  replicas.erase(database_.author().last.replica);
  for (const auto& [id, peer] : exchange_.peers()) replicas.erase(peer.replica);
  return replicas;
}

Instant Pruner::Advance(Instant now) {
  now_ = now;
  if (!leading_ || database_.store().shares().empty())
    return membership::kNever;
  if (now < next_look_) return next_look_;
  next_look_ = now + after_ / kLooksPerPeriod;
  if (!departed_.empty()) return next_look_;
  const std::set<ReplicaId> unclaimed = Unclaimed();
  std::erase_if(unclaimed_since_, [&](const auto& entry) {
    return !unclaimed.contains(entry.first);
  });
  for (const ReplicaId replica : unclaimed) {
    const Instant since =
        unclaimed_since_.try_emplace(replica, now).first->second;
    if (now - since >= after_) departed_.insert(replica);
  }
  if (!departed_.empty()) AwaitAll(Direction::kGather, &Pruner::FoldShares);
  return next_look_;
}

void Pruner::AwaitAll(Direction direction, void (Pruner::*next)()) {
  quorums_.Await(direction, Quorum::kAll, now_ + kStepTimeout,
                 [this, next, term = term_](const absl::Status& status) {
                   if (term != term_) return;
                   status.ok() ? (this->*next)() : departed_.clear();
                 });
}

std::set<std::pair<std::string, std::string>> Pruner::Counters() const {
  std::set<std::pair<std::string, std::string>> counters;
  const Store& store = database_.store();
  for (const Dot share : store.shares()) {
    if (!departed_.contains(share.replica)) continue;
    Entry entry = store.Find(share);
    entry.path.resize(entry.path.size() - kShareTag.size());
    counters.emplace(std::move(entry.slot), std::move(entry.path));
  }
  return counters;
}

void Pruner::FoldShares() {
  const std::set<ReplicaId> unclaimed = Unclaimed();
  std::erase_if(departed_, [&](ReplicaId replica) {
    return !unclaimed.contains(replica);
  });
  if (departed_.empty()) return;
  for (const auto& [slot, path] : Counters()) {
    database_.Edit(
        slot, [&](Editor& editor) { Fold(editor, path, departed_, view_); });
  }
  AwaitAll(Direction::kSpread, &Pruner::EraseShares);
}

void Pruner::EraseShares() {
  database_.Edit(std::string(kRetiredSlot), [&](Editor& editor) {
    for (const ReplicaId replica : departed_) Retire(editor, replica);
  });
  for (const auto& [slot, path] : Counters()) {
    database_.Edit(slot, [&](Editor& editor) { Sweep(editor, path); });
  }
  departed_.clear();
}

}  // namespace troupe::data
