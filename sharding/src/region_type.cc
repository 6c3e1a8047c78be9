#include "sharding/src/region_type.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "sharding/src/singleton.h"

namespace troupe::sharding {
namespace {

// Each repeated request may queue another piece on a lane that is only slow.
constexpr Duration kMaxFetchBackoff = std::chrono::milliseconds(640);

}  // namespace

RegionType::RegionType(const LocalType& type, RegionContext& context)
    : type_(type),
      host_(*type.host),
      context_(context),
      shards_(type.options.shards) {}

void RegionType::Apply(const v1::ShardUpdate::Table& table, uint64_t view) {
  const MemberId self = context_.outbox.self;
  for (const v1::ShardUpdate::Entry& entry : table.entries()) {
    if (entry.shard() >= shards_.size()) continue;
    const int id = entry.shard();
    Shard& shard = shards_[id];
    shard.phase = entry.phase();
    shard.owner = FromWire(entry.owner());
    const MemberId source = FromWire(entry.source());
    Route(id);

    if (shard.owner != self) {
      if (source != self) parcels_.erase(id);
    } else if (shard.phase == v1::SHARD_PHASE_STARTING) {
      Own(id, source, view);
    } else if (shard.phase == v1::SHARD_PHASE_DRAINING && serving_.erase(id)) {
      draining_.insert(id);
      host_.Drain(id);
    }
  }
}

void RegionType::Own(int id, MemberId source, uint64_t view) {
  if (serving_.contains(id) || fetches_.contains(id)) return;
  auto parcel = parcels_.extract(id);
  if (draining_.erase(id)) {
    serving_.insert(id);
    host_.Resume(id);
  } else if (source == context_.outbox.self && parcel) {
    fetches_[id] = {
        .view = view, .parcel = std::move(parcel.mapped()), .complete = true};
  } else {
    fetches_[id] = {source, ++last_fetch_, view};
  }
}

void RegionType::Route(int id) {
  Shard& shard = shards_[id];
  // Buffering for an owner that seems dead saves the messages for its heir.
  const Member* owner =
      shard.phase == v1::SHARD_PHASE_OPEN &&
              !std::ranges::binary_search(context_.unreachable, shard.owner)
          ? context_.roster.Find(shard.owner)
          : nullptr;
  const MemberId route = owner ? owner->id : kNobody;
  const bool narrow = owner != nullptr && context_.hushed;
  const bool refusing =
      context_.leaving && shard.phase == v1::SHARD_PHASE_HOMELESS;
  if (route == shard.route && refusing == shard.refusing &&
      narrow == shard.narrow) {
    return;
  }

  if (shard.route != kNobody || shard.refusing) {
    host_.Close(id);
    Mark(id);
  }
  shard.route = route;
  shard.refusing = refusing;
  shard.narrow = narrow;
  host_.SetNarrow(id, narrow);
  if (refusing) {
    host_.Refuse(id);
  } else if (route == context_.outbox.self) {
    host_.OpenLocal(id);
  } else if (owner != nullptr) {
    host_.OpenRemote(id, *owner, context_.roster.view().number);
  }
}

void RegionType::Mark(int id) {
  if (host_.TakeUsed(id)) {
    unflushed_[id] = context_.markers.Request(shards_[id].route);
  }
}

void RegionType::Reroute() {
  for (size_t id = 0; id < shards_.size(); ++id) Route(id);
}

bool RegionType::Advance(Instant now) {
  size_t finished = std::erase_if(unflushed_, [&](const auto& unflushed) {
    return context_.markers.Passed(unflushed.second);
  });
  for (auto next = draining_.begin(); next != draining_.end();) {
    const int id = *next++;
    if (std::optional<std::string> parcel = host_.Release(id)) {
      draining_.erase(id);
      parcels_[id] = *std::move(parcel);
      ++finished;
    }
  }
  for (auto next = fetches_.begin(); next != fetches_.end();) {
    auto& [id, fetch] = *next;
    if (!fetch.complete && context_.roster.Find(fetch.source) == nullptr) {
      fetch.parcel.clear();
      fetch.complete = true;
    }
    if (fetch.complete && host_.CanStart(id)) {
      serving_.insert(id);
      host_.Start(id, std::move(fetch.parcel), fetch.view);
      next = fetches_.erase(next);
      ++finished;
    } else {
      if (!fetch.complete && now >= fetch.retry_at) Request(id, fetch, now);
      ++next;
    }
  }
  return finished > 0;
}

void RegionType::Request(int id, Fetch& fetch, Instant now) {
  v1::ParcelRequest& request =
      *context_.outbox.To(*context_.roster.Find(fetch.source))
           .mutable_parcel_request();
  request.set_type(name());
  request.set_shard(id);
  request.set_fetch(fetch.id);
  request.set_offset(fetch.parcel.size());
  fetch.retry_at = now + fetch.backoff;
  fetch.backoff = std::min(fetch.backoff * 2, kMaxFetchBackoff);
}

void RegionType::OnRequest(const Member& from,
                           const v1::ParcelRequest& request) {
  v1::ParcelPiece& piece = *context_.outbox.To(from).mutable_parcel_piece();
  *piece.mutable_request() = request;
  std::string_view rest;
  if (const auto found = parcels_.find(request.shard());
      found != parcels_.end() && request.offset() < found->second.size()) {
    rest = std::string_view(found->second).substr(request.offset());
  }
  piece.set_data(rest.data(), std::min(rest.size(), context_.piece_bytes));
  piece.set_last(rest.size() <= context_.piece_bytes);
}

void RegionType::OnPiece(const v1::ParcelPiece& piece) {
  const auto found = fetches_.find(piece.request().shard());
  if (found == fetches_.end()) return;
  Fetch& fetch = found->second;
  if (fetch.complete || piece.request().fetch() != fetch.id ||
      piece.request().offset() != fetch.parcel.size()) {
    return;
  }
  fetch.parcel += piece.data();
  fetch.complete = piece.last();
  fetch.retry_at = Instant::min();
  fetch.backoff = kRetryAfter;
}

void RegionType::AddPending(v1::RegionReport& report) const {
  if (Idle()) return;
  std::set<int> ids = draining_;
  for (const auto& [id, ticket] : unflushed_) ids.insert(id);
  for (const auto& [id, fetch] : fetches_) ids.insert(id);
  v1::RegionReport::Pending& pending = *report.add_pending();
  pending.set_type(name());
  pending.mutable_shards()->Add(ids.begin(), ids.end());
}

void RegionType::AddFigures(v1::RegionReport& report) const {
  report.set_entity_asks(report.entity_asks() + host_.EntityAsks());
  const size_t mean = serving_.empty() ? 0 : host_.Entities() / serving_.size();
  if (mean == 0) return;
  v1::RegionReport::ShardSize& size = *report.add_sizes();
  size.set_type(name());
  size.set_entities(mean);
}

void RegionType::AddHoldings(v1::RegionReport& report) const {
  const EntityOptions& options = type_.options;
  const Member& self = *context_.roster.Find(context_.outbox.self);
  v1::RegionReport::Holdings& holdings = *report.add_holdings();
  v1::EntityDeclaration& declaration = *holdings.mutable_declaration();
  declaration.set_type(name());
  declaration.set_shards(options.shards);
  declaration.set_hosts(!options.proxy_only &&
                        (options.role.empty() || self.HasRole(options.role)));
  declaration.set_rebalance_threshold(options.rebalance_threshold);
  declaration.set_max_moves(
      options.max_moves.value_or(std::max(options.shards / 8, 32)));
  declaration.set_singleton(IsSingleton(name()));

  holdings.mutable_serving()->Add(serving_.begin(), serving_.end());
  holdings.mutable_unsettled()->Add(draining_.begin(), draining_.end());
  for (const auto& [id, fetch] : fetches_) holdings.add_unsettled(id);
  for (const auto& [id, parcel] : parcels_) holdings.add_parcels(id);
}

bool RegionType::Vacant() const {
  return fetches_.empty() && serving_.empty() && draining_.empty() &&
         parcels_.empty() && !host_.Buffering();
}

void RegionType::MarkOpenRoutes() {
  for (size_t id = 0; id < shards_.size(); ++id) Mark(id);
}

void RegionType::Abandon() {
  for (size_t id = 0; id < shards_.size(); ++id) {
    host_.Close(id);
    host_.TakeUsed(id);
    if (serving_.contains(id) || draining_.contains(id)) host_.Discard(id);
  }
}

}  // namespace troupe::sharding
