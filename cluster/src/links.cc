#include "cluster/src/links.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace troupe::membership {
namespace {

// These bound what one node sends in a round, however many others are gone.
constexpr size_t kMaxDoubts = 16;
constexpr size_t kCanvassedEachRound = 16;

constexpr Duration kForgetAfter = 60s;

}  // namespace

void Links::Stamp(Packet& packet) const {
  packet.set_node(context_.node());
  packet.set_incarnation(context_.self().incarnation);
  packet.set_lineage(context_.view().lineage);
  packet.set_view(context_.view().number);
  packet.set_holding(context_.holding());
  packet.set_leased(context_.leased());
}

void Links::SendDirectly(const std::string& address, Packet packet) {
  Stamp(packet);
  if (address == context_.config.address) {
    loopback_.push_back(std::move(packet));
  } else {
    context_.effects.send.push_back({address, std::move(packet)});
  }
}

void Links::SendThrough(const std::string& relay, NodeId node, Packet packet) {
  packet.mutable_relay()->set_to(node);
  SendDirectly(relay, std::move(packet));
}

void Links::Route(NodeId node, const std::string& address, Packet packet) {
  // This node may have taken over the address that another had in the view.
  if (node != context_.node() && address == context_.config.address) return;
  if (InDoubt(node)) {
    if (const std::string* relay = PickRelay(node, doubts_.at(node))) {
      SendThrough(*relay, node, packet);
    }
  }
  SendDirectly(address, std::move(packet));
}

void Links::Send(NodeId node, Packet packet) {
  if (const std::string* address = AddressOf(node)) {
    Route(node, *address, std::move(packet));
  }
}

void Links::Send(const Member& member, Packet packet) {
  Route(member.id.node, *AddressOf(member.id.node, &member), std::move(packet));
}

void Links::Reply(const Incoming& request, Packet packet) {
  if (request.relay != nullptr) {
    SendThrough(*request.relay, request.packet.node(), std::move(packet));
  } else {
    SendDirectly(request.address, std::move(packet));
  }
}

void Links::Request(NodeId node, Packet packet) {
  if (node != context_.node()) {
    Doubt& doubt = doubts_.try_emplace(node, Doubt{context_.now}).first->second;
    doubt.unanswered_since = std::min(doubt.unanswered_since, context_.now);
  }
  Send(node, std::move(packet));
}

void Links::Forward(const std::string& address, Packet packet) {
  const std::string* target = AddressOf(packet.relay().to());
  if (target == nullptr || *target == context_.config.address) return;
  packet.mutable_relay()->clear_to();
  packet.mutable_relay()->set_origin(address);
  context_.effects.send.push_back({*target, std::move(packet)});
}

void Links::Ping(NodeId node) {
  Packet ping;
  ping.mutable_ping();
  Request(node, std::move(ping));
}

const std::string* Links::AddressOf(NodeId node) const {
  return AddressOf(node, context_.view().FindNode(node));
}

const std::string* Links::AddressOf(NodeId node, const Member* member) const {
  if (node == context_.node()) return &context_.config.address;
  const auto peer = peers_.find(node);
  if (peer != peers_.end() &&
      (member == nullptr ||
       peer->second.incarnation > member->id.incarnation)) {
    return &peer->second.address;
  }
  if (member != nullptr) return &member->address;
  for (const Voter& voter : context_.view().voters) {
    if (voter.node == node) return &voter.address;
  }
  return nullptr;
}

bool Links::InDoubt(NodeId node) const {
  const auto doubt = doubts_.find(node);
  return doubt != doubts_.end() && context_.now - doubt->second.since >= kLate;
}

const std::string* Links::PickRelay(NodeId target, const Doubt& doubt) {
  if (!doubt.relay.empty() && context_.now - doubt.unanswered_since < kLate) {
    return &doubt.relay;
  }
  const View& view = context_.view();
  const size_t count = view.members.size() + view.voters.size();
  if (count == 0) return nullptr;
  const size_t first = context_.RandomBelow(count);
  for (size_t i = 0; i < count; ++i) {
    const size_t index = (first + i) % count;
    const NodeId node = index < view.voters.size()
                            ? view.voters[index].node
                            : view.members[index - view.voters.size()].id.node;
    if (node != target && node != context_.node() && !InDoubt(node)) {
      return AddressOf(node);
    }
  }
  return nullptr;
}

void Links::Locate(MemberId id, const std::string& address) {
  Peer& peer = peers_[id.node];
  if (id.incarnation <= peer.incarnation) return;
  peer.incarnation = id.incarnation;
  peer.address = address;
}

void Links::OnPacket(const Incoming& incoming) {
  const Packet& packet = incoming.packet;
  Locate({packet.node(), packet.incarnation()}, incoming.address);
  Peer& peer = peers_[packet.node()];
  peer.heard_at = context_.now;
  peer.view = packet.lineage() == context_.view().lineage
                  ? std::max(peer.view, packet.view())
                  : 0;
  for (const auto& moved : packet.pong().moved()) {
    Locate({moved.node(), moved.incarnation()}, moved.address());
  }

  if (!packet.has_pong() && !packet.has_grant()) {
    // The sender doubts this link, so this end looks into it too.
    if (incoming.relay != nullptr && doubts_.size() < kMaxDoubts) {
      doubts_.try_emplace(packet.node(), Doubt{context_.now});
    }
  } else if (incoming.relay == nullptr) {
    doubts_.erase(packet.node());
  } else if (const auto it = doubts_.find(packet.node()); it != doubts_.end()) {
    Doubt& doubt = it->second;
    doubt.unanswered_since = kNever;
    doubt.relayed_since = std::min(doubt.relayed_since, context_.now);
    doubt.relay = *incoming.relay;
  }
}

void Links::OnView(uint64_t previous_number) {
  if (previous_number == 0) {
    for (auto& [node, peer] : peers_) peer.view = 0;
  }
  std::erase_if(doubts_, [&](const auto& entry) {
    const Member* member = context_.view().FindNode(entry.first);
    return member != nullptr ? member->since > previous_number
                             : !context_.view().IsVoter(entry.first);
  });
}

void Links::AnswerPing(const Incoming& ping) {
  Packet reply;
  Packet::Pong& pong = *reply.mutable_pong();
  if (!ping.packet.ping().seed().empty()) {
    pong.set_seed(ping.packet.ping().seed());
  }
  if (context_.IsKin(ping.packet)) {
    for (const Voter& voter : context_.view().voters) {
      const auto peer = peers_.find(voter.node);
      if (peer == peers_.end() || peer->second.address == voter.address) {
        continue;
      }
      Packet::Pong::Contact& contact = *pong.add_moved();
      contact.set_node(voter.node);
      contact.set_incarnation(peer->second.incarnation);
      contact.set_address(peer->second.address);
    }
  }
  Reply(ping, std::move(reply));
}

void Links::Probe() {
  const View& view = context_.view();
  std::erase_if(doubts_, [&](const auto& entry) {
    return !view.IsVoter(entry.first) && view.FindNode(entry.first) == nullptr;
  });
  for (auto& [node, doubt] : doubts_) {
    if (context_.now - doubt.unanswered_since >= 2 * kQuiet) {
      doubt.relayed_since = kNever;
    } else if (doubt.relayed_since != kNever &&
               (!context_.member || view.FindNode(node) == nullptr)) {
      doubt.relayed_since = context_.now;  // Only time as members counts.
    }
    // Asks and their answers already probe every link to a voter.
    if (!view.IsVoter(node)) Ping(node);
  }
  if (context_.member && !context_.voter && doubts_.size() < kMaxDoubts) {
    const NodeId node =
        view.members[context_.RandomBelow(view.members.size())].id.node;
    if (node != context_.node() && !view.IsVoter(node) &&
        !doubts_.contains(node)) {
      Ping(node);
    }
  }
  if (context_.Every(kForgetAfter, next_sweep_)) {
    std::erase_if(peers_, [&](const auto& entry) {
      return context_.now - entry.second.heard_at > kForgetAfter &&
             !view.IsVoter(entry.first);
    });
  }
}

void Links::Canvass() {
  const std::vector<Member>& members = context_.view().members;
  for (size_t i = 0; i < std::min(members.size(), kCanvassedEachRound); ++i) {
    const Member& member = members[next_canvassed_++ % members.size()];
    if (member.id.node == context_.node()) continue;
    Packet ping;
    ping.mutable_ping();
    Send(member, std::move(ping));
  }
}

Instant Links::HeardAt(NodeId node) const {
  if (node == context_.node()) return context_.now;
  const auto peer = peers_.find(node);
  return peer == peers_.end() ? kLongAgo : peer->second.heard_at;
}

uint64_t Links::ViewOf(NodeId node) const {
  const auto peer = peers_.find(node);
  return peer == peers_.end() ? 0 : peer->second.view;
}

Duration Links::Unanswered(NodeId node) const {
  const auto doubt = doubts_.find(node);
  if (doubt == doubts_.end()) return {};
  return std::max(context_.now - doubt->second.unanswered_since, Duration{});
}

std::vector<NodeId> Links::Unreachable() const {
  std::vector<NodeId> nodes;
  for (const auto& [node, doubt] : doubts_) {
    if (context_.now - doubt.unanswered_since >= kQuiet) nodes.push_back(node);
  }
  return nodes;
}

std::vector<Voter> Links::Silent() const {
  const View& view = context_.view();
  const auto cycle =
      static_cast<int64_t>(view.members.size() / kCanvassedEachRound);
  const Instant limit = context_.now - 2 * (kQuiet + cycle * kRound);
  std::vector<Voter> silent;
  for (const Member& member : view.members) {
    if (HeardAt(member.id.node) < limit) {
      silent.push_back({member.id.node, member.address});
    }
  }
  for (const Voter& voter : view.voters) {
    if (HeardAt(voter.node) < limit && view.FindNode(voter.node) == nullptr) {
      silent.push_back(voter);
    }
  }
  return silent;
}

bool Links::AnyRelayed() const {
  return std::any_of(doubts_.begin(), doubts_.end(), [](const auto& entry) {
    return entry.second.relayed_since != kNever;
  });
}

void Links::ReportBroken(Packet::Ask& ask) const {
  for (const auto& [node, doubt] : doubts_) {
    // Early reports let the proposer see a node with several broken links.
    const Duration age = context_.now - doubt.relayed_since;
    if (age < kBrokenLinkLimit / 2) continue;
    Packet::Ask::BrokenLink& link = *ask.add_broken();
    link.set_peer(node);
    link.set_overdue(age >= kBrokenLinkLimit);
  }
}

}  // namespace troupe::membership
