#include "sharding/src/coordinator.h"

#include <algorithm>
#include <vector>

namespace troupe::sharding {

Coordinator::Coordinator(const LocalTypes& types, const Roster& roster,
                         Outbox& outbox)
    : types_(types),
      roster_(roster),
      outbox_(outbox),
      epoch_(roster.view().number) {}

void Coordinator::OnView(Instant now) {
  std::erase_if(ledger_.regions, [&](const auto& region) {
    return roster_.Find(region.first) == nullptr;
  });
  for (const Member& member : roster_.view().members) {
    RegionRecord& region = ledger_.regions[member.id];
    if (member.status != MemberStatus::kLeaving || region.leaving) continue;
    region.leaving = true;
    // It waits to hear that we know, even if it owns nothing.
    if (recovered()) region.wanted = ++ledger_.version;
  }
  Plan();
  Tick(now);
}

void Coordinator::OnReport(MemberId from, const v1::RegionReport& report,
                           Instant now) {
  RegionRecord& region = ledger_.regions.at(from);
  if (report.epoch() != epoch_ ||
      report.sequence() <= region.latest.sequence()) {
    return;
  }
  const uint64_t before = ledger_.version;
  region.latest = report;
  region.latest.clear_holdings();
  if (report.revision() > region.revision) {
    // It needs the tables of its new types, even if they do not change.
    if (region.reported && recovered()) region.wanted = ++ledger_.version;
    region.reported = true;
    region.revision = report.revision();
    region.holdings.assign(report.holdings().begin(), report.holdings().end());
    Plan();
  }
  Advance(now);
  if (ledger_.version == before) {
    Update(from, region, now);
  } else {
    for (auto& [member, other] : ledger_.regions) Update(member, other, now);
  }
}

void Coordinator::Tick(Instant now) {
  Advance(now);
  for (auto& [member, region] : ledger_.regions) Update(member, region, now);
}

bool Coordinator::Idle() const {
  return hush_.idle() &&
         std::ranges::all_of(
             tables_,
             [](const auto& table) { return table.second.settled(); }) &&
         std::ranges::none_of(ledger_.regions, [&](const auto& region) {
           return Behind(region.second);
         });
}

void Coordinator::Plan() {
  if (!recovered()) {
    for (const auto& [member, region] : ledger_.regions) {
      if (!region.reported) return;
    }
    ledger_.CallRoll();
  }

  struct Hosts {
    // The oldest host's, or failing that a proxy's.
    const v1::EntityDeclaration* settings = nullptr;
    std::vector<const Member*> nodes;
  };
  std::map<std::string, Hosts> declared;
  for (const Member& member : roster_.view().members) {
    for (const auto& holdings : ledger_.regions.at(member.id).holdings) {
      const v1::EntityDeclaration& declaration = holdings.declaration();
      Hosts& hosts = declared[declaration.type()];
      if (hosts.settings == nullptr ||
          (declaration.hosts() && !hosts.settings->hosts())) {
        hosts.settings = &declaration;
      }
      // A view that lags may still hold a member that had another count.
      if (declaration.hosts() && member.status == MemberStatus::kUp &&
          declaration.shards() == hosts.settings->shards()) {
        hosts.nodes.push_back(&member);
      }
    }
  }

  // Members agree on shard counts, so one changes only after all that had the
  // type have gone.
  std::erase_if(tables_, [&](const auto& table) {
    const auto hosts = declared.find(table.first);
    return hosts == declared.end() ||
           hosts->second.settings->shards() != table.second.size();
  });
  for (const auto& [name, hosts] : declared) {
    const auto local = std::ranges::find(types_, name, &LocalType::name);
    tables_.try_emplace(name, *hosts.settings, roster_, ledger_)
        .first->second.Plan(
            hosts.nodes, *hosts.settings,
            local == types_.end() ? nullptr : local->options.allocate);
  }
}

void Coordinator::Advance(Instant now) {
  bool moving = false;
  uint64_t entities = 0;
  for (auto& [type, table] : tables_) {
    if (table.Advance(now, hush_.ebbing())) hush_.OnStall(now);
    moving |= table.moving();
    entities += table.EntitiesMoving(now);
  }
  hush_.Advance(now, moving);
  if (hush_.holds_moves()) return;
  for (auto& [type, table] : tables_) {
    table.StartMoves(now, hush_.quiet(), entities);
    if (table.moving() && !std::exchange(moving, true)) hush_.OnFirstMove();
  }
}

bool Coordinator::Behind(const RegionRecord& region) const {
  return !region.reported ||
         region.latest.version() < std::max(ledger_.broadcast, region.wanted);
}

void Coordinator::Update(MemberId member, RegionRecord& region, Instant now) {
  // With one update under way at a time, changes gather into batches.
  const bool has_news = region.reported && Behind(region) &&
                        region.latest.version() >= region.sent;
  const bool overdue = now >= region.retry_at &&
                       (Behind(region) || !region.latest.pending().empty());
  if (!has_news && !overdue) return;

  v1::ShardUpdate& update = *outbox_.To(*roster_.Find(member)).mutable_update();
  update.set_epoch(epoch_);
  update.set_view(roster_.view().number);
  region.retry_at = now + kRetryAfter;
  if (!region.reported || !recovered()) return;

  region.sent = ledger_.version;
  update.set_version(ledger_.version);
  update.set_hush(hush_.number());
  update.set_leaving(region.leaving);
  update.set_revision(region.revision);
  const uint64_t known = region.latest.applied_revision() == region.revision
                             ? region.latest.version()
                             : 0;
  for (const auto& holdings : region.holdings) {
    tables_.at(holdings.declaration().type()).AddChanges(known, update);
  }
}

}  // namespace troupe::sharding
