#include "sharding/src/region.h"

#include <algorithm>

namespace troupe::sharding {

Region::Region(const LocalTypes& types, const Roster& roster, Outbox& outbox,
               size_t piece_bytes)
    : declared_(types), context_{roster, outbox, piece_bytes} {
  OnTypes();
}

void Region::OnTypes() {
  while (types_.size() < declared_.size()) {
    types_.emplace_back(declared_[types_.size()], context_);
  }
  ++revision_;
  redeclare_at_ = Instant::min();
}

void Region::OnView(bool removal) {
  if (removal) Reroute();
  if (const auto early = std::exchange(early_, std::nullopt)) {
    OnUpdate(early->first, early->second);
  }
}

void Region::OnUnreachable(std::vector<MemberId> members) {
  context_.unreachable = std::move(members);
  Reroute();
}

void Region::Receive(const Member& from, const v1::ShardingPacket& packet) {
  switch (packet.body_case()) {
    case v1::ShardingPacket::kUpdate:
      OnUpdate(from.id, packet.update());
      break;
    case v1::ShardingPacket::kMarker:
      context_.outbox.To(from).set_marker_seen(packet.marker());
      break;
    case v1::ShardingPacket::kMarkerSeen:
      context_.markers.OnSeen(from.id, packet.marker_seen());
      break;
    case v1::ShardingPacket::kParcelRequest:
      if (RegionType* type = Find(packet.parcel_request().type())) {
        type->OnRequest(from, packet.parcel_request());
      }
      break;
    case v1::ShardingPacket::kParcelPiece:
      if (RegionType* type = Find(packet.parcel_piece().request().type())) {
        type->OnPiece(packet.parcel_piece());
      }
      break;
    default:
      break;
  }
}

void Region::OnUpdate(MemberId from, const v1::ShardUpdate& update) {
  if (update.epoch() < epoch_) return;
  // With the sender's view, a member that we cannot find has surely gone.
  if (update.view() > context_.roster.view().number) {
    early_.emplace(from, update);
    return;
  }
  if (update.epoch() > epoch_) {
    coordinator_ = from;
    epoch_ = update.epoch();
    version_ = 0;
    applied_ = 0;
    hush_ = 0;
  }
  report_due_ = true;
  if (update.version() <= version_) return;

  version_ = update.version();
  applied_ = update.revision();
  if (hush_ != update.hush()) hush_ends_.reset();
  hush_ = update.hush();
  for (const v1::ShardUpdate::Table& table : update.tables()) {
    if (RegionType* type = Find(table.type())) {
      type->Apply(table, update.view());
    }
  }
  if (update.leaving() && !context_.leaving) {
    context_.leaving = true;
    Reroute();
  }
}

void Region::FollowHush(Instant now) {
  if (hush_ != 0 && !hush_ends_) hush_ends_ = now + kLongestHush;
  const bool hushed = hush_ != 0 && now < *hush_ends_;
  if (std::exchange(context_.hushed, hushed) != hushed) Reroute();
}

void Region::Advance(Instant now) {
  FollowHush(now);
  context_.markers.Send(now);
  for (RegionType& type : types_) report_due_ |= type.Advance(now);
  if (context_.leaving) {
    Depart();
    context_.markers.Send(now);
  }
  report_due_ |= Redeclaring() && now >= redeclare_at_;
  if (std::exchange(report_due_, false)) Report(now);
}

void Region::Depart() {
  if (departure_ == Departure::kHolding &&
      std::ranges::all_of(types_, &RegionType::Vacant)) {
    // Once we are out of the view, no move will wait for what we have sent.
    for (RegionType& type : types_) type.MarkOpenRoutes();
    departure_ = Departure::kFlushing;
  }
  if (departure_ == Departure::kFlushing && context_.markers.empty()) {
    departure_ = Departure::kDone;
  }
}

void Region::Report(Instant now) {
  const Member* coordinator = context_.roster.Find(coordinator_);
  if (coordinator == nullptr) return;
  v1::RegionReport& report = *context_.outbox.To(*coordinator).mutable_report();
  report.set_epoch(epoch_);
  report.set_sequence(++sequence_);
  report.set_version(version_);
  report.set_revision(revision_);
  report.set_applied_revision(applied_);
  for (const RegionType& type : types_) {
    if (applied_ != revision_) type.AddHoldings(report);
    if (version_ != 0) type.AddPending(report);
    type.AddFigures(report);
  }
  redeclare_at_ = now + kRetryAfter;
}

void Region::Abandon() {
  for (RegionType& type : types_) type.Abandon();
}

bool Region::Idle() const {
  return context_.markers.empty() && !Redeclaring() && !context_.hushed &&
         (!context_.leaving || handed_off()) &&
         std::ranges::all_of(types_, &RegionType::Idle);
}

RegionType* Region::Find(const std::string& name) {
  const auto found = std::ranges::find(types_, name, &RegionType::name);
  return found == types_.end() ? nullptr : &*found;
}

void Region::Reroute() {
  for (RegionType& type : types_) type.Reroute();
}

}  // namespace troupe::sharding
