#include "sharding/src/shard_protocol.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "sharding/src/coordinator.h"
#include "sharding/src/region.h"
#include "sharding/src/roster.h"

namespace troupe::sharding {

struct ShardProtocol::Incarnation {
  Incarnation(const LocalTypes& types, MemberId self, size_t piece_bytes)
      : outbox{self}, region(types, roster, outbox, piece_bytes) {}

  Roster roster;
  Outbox outbox;
  Region region;
  std::optional<Coordinator> coordinator;
};

ShardProtocol::ShardProtocol(size_t piece_bytes) : piece_bytes_(piece_bytes) {}

ShardProtocol::~ShardProtocol() = default;

void ShardProtocol::Declare(LocalType type) {
  const auto known = std::ranges::find(types_, type.name, &LocalType::name);
  if (known == types_.end()) {
    types_.push_back(std::move(type));
  } else {
    known->options = std::move(type.options);
  }
  if (current_) current_->region.OnTypes();
}

void ShardProtocol::OnView(std::shared_ptr<const View> view, MemberId self,
                           Instant now) {
  if (!current_) {
    current_ = std::make_unique<Incarnation>(types_, self, piece_bytes_);
  }
  auto& [roster, outbox, region, coordinator] = *current_;
  region.OnView(roster.Update(std::move(view)));
  // The oldest member stays so until it is out of the view.
  if (!coordinator && roster.view().Oldest()->id == self) {
    coordinator.emplace(types_, roster, outbox);
  }
  if (coordinator) coordinator->OnView(now);
  if (early_.has_update()) Receive(std::exchange(early_, {}), now);
}

void ShardProtocol::OnUnreachable(std::vector<MemberId> members) {
  if (current_) current_->region.OnUnreachable(std::move(members));
}

void ShardProtocol::OnDropped() {
  if (current_) current_->region.Abandon();
  current_.reset();
}

void ShardProtocol::Receive(const v1::ShardingPacket& packet, Instant now) {
  if (!current_) {
    if (packet.has_update()) early_ = packet;
    return;
  }
  const Member* from = current_->roster.Find(FromWire(packet.from()));
  if (from == nullptr || FromWire(packet.to()) != current_->outbox.self) return;
  if (!packet.has_report()) {
    current_->region.Receive(*from, packet);
  } else if (current_->coordinator) {
    current_->coordinator->OnReport(from->id, packet.report(), now);
  }
}

void ShardProtocol::Tick(Instant now) {
  if (current_ && current_->coordinator) current_->coordinator->Tick(now);
}

void ShardProtocol::Flush(Instant now,
                          const std::function<void(Outgoing&)>& send) {
  if (!current_) return;
  Outbox& outbox = current_->outbox;
  current_->region.Advance(now);
  while (!outbox.packets.empty()) {
    Outgoing outgoing = std::move(outbox.packets.front());
    outbox.packets.pop_front();
    if (FromWire(outgoing.packet.to()) == outbox.self) {
      Receive(outgoing.packet, now);
      current_->region.Advance(now);
    } else {
      send(outgoing);
    }
  }
}

bool ShardProtocol::Idle() const {
  return !current_ ||
         (current_->region.Idle() &&
          (!current_->coordinator || current_->coordinator->Idle()));
}

bool ShardProtocol::HandedOff() const {
  return current_ && current_->region.handed_off();
}

}  // namespace troupe::sharding
