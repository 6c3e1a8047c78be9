#include "sharding/src/shard_table.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace troupe::sharding {
namespace {

constexpr int kMaxDoublings = 16;

// Shards that move together pause until nearly all of them have moved. This
// many entities take about 30 ms. A larger shard moves by itself.
constexpr uint64_t kMostEntitiesMoving = 16'000;

// Allows each entity ten times what it takes on an idle machine.
Duration FirstPatience(uint64_t entities) {
  return std::chrono::milliseconds(100) +
         std::chrono::microseconds(20) * static_cast<int64_t>(entities);
}

}  // namespace

Duration ShardTable::Shard::Patience() const {
  return FirstPatience(entities) * (1 << std::min(call_offs, kMaxDoublings));
}

uint64_t RegionRecord::ShardSize(const std::string& type) const {
  for (const v1::RegionReport::ShardSize& size : latest.sizes()) {
    if (size.type() == type) return size.entities();
  }
  return 0;
}

bool RegionRecord::Finished(const std::string& type, int shard,
                            uint64_t version) const {
  if (latest.version() < version) return false;
  return std::ranges::none_of(latest.pending(), [&](const auto& pending) {
    return pending.type() == type &&
           std::binary_search(pending.shards().begin(), pending.shards().end(),
                              static_cast<uint32_t>(shard));
  });
}

bool Ledger::AllHave(uint64_t least_version) const {
  return std::ranges::all_of(regions, [&](const auto& region) {
    return !region.second.reported ||
           region.second.latest.version() >= least_version;
  });
}

ShardTable::ShardTable(v1::EntityDeclaration declaration, const Roster& roster,
                       Ledger& ledger)
    : settings_(std::move(declaration)),
      roster_(roster),
      ledger_(ledger),
      shards_(settings_.shards()) {
  for (const auto& [member, region] : ledger_.regions) {
    for (const auto& holdings : region.holdings) {
      if (holdings.declaration().type() == settings_.type()) {
        Adopt(member, holdings);
      }
    }
  }
  for (size_t id = 0; id < shards_.size(); ++id) {
    const Shard& shard = shards_[id];
    if (shard.owner != kNobody) {
      // One that was draining may have released it since it reported.
      Set(id, shard.phase, shard.owner,
          shard.source != kNobody ? shard.source : shard.owner);
    } else if (shard.source != kNobody) {
      Set(id, v1::SHARD_PHASE_STARTING, shard.source, shard.source);
    } else {
      Set(id, v1::SHARD_PHASE_HOMELESS, kNobody);
    }
    shards_[id].target = shard.owner;
  }
  ledger_.broadcast = ledger_.version;
}

void ShardTable::Adopt(MemberId member,
                       const v1::RegionReport::Holdings& holdings) {
  const auto own = [&](const auto& ids, v1::ShardPhase phase) {
    for (const uint32_t id : ids) {
      if (id >= shards_.size()) continue;
      shards_[id].phase = phase;
      shards_[id].owner = member;
    }
  };
  own(holdings.serving(), v1::SHARD_PHASE_OPEN);
  own(holdings.unsettled(), v1::SHARD_PHASE_STARTING);
  for (const uint32_t id : holdings.parcels()) {
    if (id < shards_.size()) shards_[id].source = member;
  }
}

void ShardTable::Set(int id, v1::ShardPhase phase, MemberId owner,
                     MemberId source) {
  Shard& shard = shards_[id];
  changes_.erase(shard.version);
  shard.phase = phase;
  shard.owner = owner;
  shard.source = phase == v1::SHARD_PHASE_STARTING ? source : kNobody;
  shard.version = ++ledger_.version;
  changes_[shard.version] = id;

  // To all but the owner, these two phases mean that the gate stays closed.
  if (phase == v1::SHARD_PHASE_STARTING || phase == v1::SHARD_PHASE_DRAINING) {
    ledger_.regions.at(owner).wanted = shard.version;
  } else {
    ledger_.broadcast = shard.version;
  }
  misplaced_.erase(id);
  if (phase == v1::SHARD_PHASE_OPEN || phase == v1::SHARD_PHASE_HOMELESS) {
    unsettled_.erase(id);
  } else {
    unsettled_.insert(id);
  }
}

void ShardTable::GrantToTarget(int id, MemberId source) {
  Shard& shard = shards_[id];
  shard.call_offs = 0;
  shard.deadline = Instant::min();
  Set(id,
      shard.target == kNobody ? v1::SHARD_PHASE_HOMELESS
                              : v1::SHARD_PHASE_STARTING,
      shard.target, source);
}

void ShardTable::Plan(const std::vector<const Member*>& nodes,
                      const v1::EntityDeclaration& settings,
                      const AllocationStrategy& strategy) {
  settings_ = settings;
  absl::flat_hash_map<MemberId, int> indices;
  for (size_t i = 0; i < nodes.size(); ++i) indices[nodes[i]->id] = i;
  const auto index_of = [&](MemberId member) {
    const auto found = indices.find(member);
    return found == indices.end() ? kNoHome : found->second;
  };

  std::vector<int> homes;
  for (const Shard& shard : shards_) {
    const bool departing = shard.phase == v1::SHARD_PHASE_CLOSING ||
                           shard.phase == v1::SHARD_PHASE_DRAINING;
    homes.push_back(index_of(departing ? shard.target : shard.owner));
  }
  if (settings_.singleton()) {
    std::ranges::fill(homes, 0);
  } else if (!nodes.empty()) {
    const Allocation allocation = {
        nodes, homes, static_cast<int>(settings_.rebalance_threshold())};
    strategy ? strategy(allocation) : BalanceShards(allocation);
    FillHomes(allocation);
  }

  misplaced_.clear();
  for (size_t id = 0; id < shards_.size(); ++id) {
    Shard& shard = shards_[id];
    shard.target = nodes.empty() ? kNobody : nodes[homes[id]]->id;
    if (shard.owner == shard.target) continue;
    if (roster_.Find(shard.owner) == nullptr) {
      GrantToTarget(id, shard.source);
    } else if (shard.phase == v1::SHARD_PHASE_OPEN) {
      misplaced_.insert(id);
    }
  }
  if (!misplaced_.empty()) roll_call_ = ledger_.CallRoll();
}

bool ShardTable::Advance(Instant now, bool call_off_all) {
  bool stalled = false;
  for (auto next = unsettled_.begin(); next != unsettled_.end();) {
    const int id = *next++;  // Step() may take it out of the set.
    const Shard& shard = shards_[id];
    if (Step(id, now) || shard.phase == v1::SHARD_PHASE_STARTING) continue;
    if (now < shard.deadline && !call_off_all) continue;
    stalled |= shard.phase == v1::SHARD_PHASE_DRAINING;
    CallOff(id, now);
  }
  return stalled;
}

uint64_t ShardTable::EntitiesMoving(Instant now) const {
  uint64_t moving = 0;
  for (const int id : unsettled_) {
    if (now < shards_[id].stalled_at) moving += shards_[id].entities;
  }
  return moving;
}

bool ShardTable::Step(int id, Instant now) {
  Shard& shard = shards_[id];
  if (shard.phase == v1::SHARD_PHASE_CLOSING) {
    if (!AllFinished(id)) return false;
    // Time that slow links took must not count against the entities.
    shard.deadline = now + shard.Patience();
    Set(id, v1::SHARD_PHASE_DRAINING, shard.owner);
  } else if (!OwnerFinished(id)) {
    return false;
  } else if (shard.phase == v1::SHARD_PHASE_DRAINING) {
    GrantToTarget(id, shard.owner);
  } else {
    Reopen(id);
  }
  return true;
}

void ShardTable::CallOff(int id, Instant now) {
  Shard& shard = shards_[id];
  ++shard.call_offs;
  // Time for the buffers to be served.
  shard.deadline = now + shard.Patience() / 8;
  // The owner may have released it by now, so it is the source too.
  Set(id, v1::SHARD_PHASE_STARTING, shard.owner, shard.owner);
}

void ShardTable::Reopen(int id) {
  Shard& shard = shards_[id];
  Set(id, v1::SHARD_PHASE_OPEN, shard.owner);
  if (shard.call_offs > 0) roll_call_ = shard.version;
  if (shard.owner != shard.target) misplaced_.insert(id);
}

void ShardTable::StartClosing(int id, Instant now) {
  Shard& shard = shards_[id];
  shard.deadline = now + shard.Patience();
  shard.awaited = kNobody;
  Set(id, v1::SHARD_PHASE_CLOSING, shard.owner);
}

void ShardTable::StartMoves(Instant now, bool quiet, uint64_t& moving) {
  if (misplaced_.empty() || !ledger_.AllHave(roll_call_)) return;
  for (auto next = misplaced_.begin(); next != misplaced_.end();) {
    const int id = *next++;
    Shard& shard = shards_[id];
    if (now < shard.deadline && (!quiet || shard.tried_in_quiet)) continue;
    shard.entities =
        ledger_.regions.at(shard.owner).ShardSize(settings_.type());
    const bool fits =
        unsettled_.size() < settings_.max_moves() &&
        (moving == 0 || moving + shard.entities <= kMostEntitiesMoving);
    // With nowhere to go, there is no service left to protect.
    if (!fits && shard.target != kNobody) return;
    moving += shard.entities;
    shard.tried_in_quiet = quiet;
    shard.stalled_at = now + 4 * FirstPatience(shard.entities);
    StartClosing(id, now);
  }
}

bool ShardTable::AllFinished(int id) {
  Shard& shard = shards_[id];
  for (auto next = ledger_.regions.lower_bound(shard.awaited);
       next != ledger_.regions.end(); ++next) {
    const auto& [member, region] = *next;
    // One that has not reported has been sent no route.
    if (region.reported &&
        !region.Finished(settings_.type(), id, shard.version)) {
      shard.awaited = member;
      return false;
    }
  }
  return true;
}

bool ShardTable::OwnerFinished(int id) const {
  const Shard& shard = shards_[id];
  return ledger_.regions.at(shard.owner)
      .Finished(settings_.type(), id, shard.version);
}

void ShardTable::AddChanges(uint64_t version, v1::ShardUpdate& update) const {
  auto change = changes_.upper_bound(version);
  if (change == changes_.end()) return;
  v1::ShardUpdate::Table& table = *update.add_tables();
  table.set_type(settings_.type());
  for (; change != changes_.end(); ++change) {
    const Shard& shard = shards_[change->second];
    v1::ShardUpdate::Entry& entry = *table.add_entries();
    entry.set_shard(change->second);
    entry.set_phase(shard.phase);
    if (shard.owner != kNobody) ToWire(shard.owner, entry.mutable_owner());
    if (shard.source != kNobody) ToWire(shard.source, entry.mutable_source());
  }
}

}  // namespace troupe::sharding
