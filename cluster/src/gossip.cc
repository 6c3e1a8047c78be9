#include "cluster/src/gossip.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "cluster/src/change.h"
#include "cluster/src/orders.h"

namespace troupe::membership {
namespace {

// A node that is further behind gets the whole view.
constexpr size_t kChangesKept = 16;

}  // namespace

bool Gossip::IsObsolete(const Packet& packet) const {
  return Contains(context_.view().ancestors, packet.lineage());
}

bool Gossip::ShouldDefect(const Packet& packet, bool stranded) const {
  const View& view = context_.view();
  if (!packet.leased() || packet.lineage() == view.lineage) return false;
  if (!context_.leased()) return stranded;
  // Two running clusters mean that an assumption was broken. One must end.
  return !IsObsolete(packet) && std::pair(packet.view(), packet.lineage()) >
                                    std::pair(view.number, view.lineage);
}

Packet Gossip::UpdateFrom(uint64_t number) const {
  Packet packet;
  const uint64_t missing = context_.view().number - number;
  if (number == 0 || missing > changes_.size()) {
    Encode(context_.view(), *packet.mutable_update()->mutable_view());
    return packet;
  }
  for (size_t i = changes_.size() - missing; i < changes_.size(); ++i) {
    *packet.mutable_update()->add_changes() = changes_[i];
  }
  return packet;
}

void Gossip::Inform(const Incoming& incoming) {
  const Packet& packet = incoming.packet;
  const View& view = context_.view();
  const bool same_lineage = packet.lineage() == view.lineage;
  if (packet.holding() && IsObsolete(packet)) {
    if (packet.has_order()) return;
    links_.Reply(incoming, MakeOrder(Packet::Order::SUPERSEDED,
                                     {packet.node(), packet.incarnation()}));
  } else if (packet.has_update()) {
    // It overtook an earlier one. Any packet makes the sender fill the gap.
    if (context_.IsKin(packet) && packet.view() > view.number &&
        !packet.update().has_view()) {
      Packet ping;
      ping.mutable_ping();
      links_.Reply(incoming, std::move(ping));
    }
  } else if (packet.holding()) {
    if (same_lineage && packet.view() < view.number) {
      links_.Reply(incoming, UpdateFrom(packet.view()));
    }
  } else if (context_.holding() &&
             (!same_lineage || packet.view() <= view.number)) {
    links_.Reply(incoming, UpdateFrom(0));
  }
}

void Gossip::Remember(const v1::ViewChange& change) {
  if (changes_.size() == kChangesKept) changes_.pop_front();
  changes_.push_back(change);
}

std::optional<View> Gossip::Read(const Packet& packet) {
  const Packet::Update& update = packet.update();
  const View& view = context_.view();
  const bool same_lineage = packet.lineage() == view.lineage;
  if (context_.holding()) {
    if (!same_lineage || packet.view() <= view.number) return std::nullopt;
  } else if (!packet.holding() || update.view().voters().empty() ||
             (same_lineage ? packet.view() < view.number
                           : IsObsolete(packet) && !packet.leased())) {
    return std::nullopt;
  }
  if (update.has_view()) {
    if (update.view().lineage() != packet.lineage() ||
        update.view().number() != packet.view()) {
      return std::nullopt;
    }
    changes_.clear();
    return Decode(update.view());
  }
  const uint64_t missing = packet.view() - view.number;
  const int count = update.changes_size();
  if (missing > static_cast<uint64_t>(count)) return std::nullopt;
  std::optional<View> next;
  for (int i = count - static_cast<int>(missing); i < count; ++i) {
    next = Apply(next ? *next : view, update.changes(i));
    Remember(update.changes(i));
  }
  return next;
}

View Gossip::Learn(const v1::ViewChange& change) {
  if (change.has_founding()) {
    changes_.clear();
  } else {
    Remember(change);
  }
  return Apply(context_.view(), change);
}

void Gossip::Announce(const View& previous) {
  const View& view = context_.view();
  const bool founded = previous.lineage != view.lineage;
  const Packet update = UpdateFrom(founded ? 0 : previous.number);
  const auto is_other = [&](NodeId node) { return node != context_.node(); };
  for (const Member& member : previous.members) {
    if (is_other(member.id.node)) links_.Send(member, update);
  }
  for (const Member& member : view.members) {
    if (is_other(member.id.node) && member.since == view.number) {
      links_.Send(member, update);
    }
  }
  for (const Voter& voter : previous.voters) {
    if (is_other(voter.node) && previous.FindNode(voter.node) == nullptr) {
      links_.Send(voter.node, update);
    }
  }
}

}  // namespace troupe::membership
