#include "cluster/src/grantor.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "cluster/src/change.h"
#include "cluster/src/voters.h"

namespace troupe::membership {
namespace {

// Keeps a grant small however many members are gone.
constexpr size_t kMaxQuiet = 64;

}  // namespace

bool Grantor::MayGrant(const Packet& packet) const {
  const v1::ViewChange& accepted = context_.durable.vote.change();
  // A grant that goes unheard would only put off the member's drop.
  return packet.ask().unanswered_ms() * 1ms < kQuiet &&
         accepted.voters().empty() &&
         !Contains(accepted.drop(), packet.node()) &&
         context_.view().Find({packet.node(), packet.incarnation()}) != nullptr;
}

bool Grantor::OnAsk(const Incoming& incoming) {
  const Packet& packet = incoming.packet;
  const Packet::Ask& ask = packet.ask();
  Asker& asker = askers_[packet.node()];
  if (packet.incarnation() < asker.incarnation) return false;

  Packet reply;
  Packet::Grant& grant = *reply.mutable_grant();
  grant.set_node(packet.node());
  grant.set_incarnation(packet.incarnation());
  grant.set_token(ask.token());
  for (const NodeId node : quiet_) grant.add_quiet(node);
  if (MayGrant(packet)) {
    grant.set_voters_since(context_.view().voters_since);
    // A lease runs from the asking, so a late ask must not put a drop off.
    const std::pair asked(packet.incarnation(), ask.token());
    if (asked > asker.granted_ask) {
      asker.granted_ask = asked;
      asker.granted_at = context_.now;
    }
  }
  links_.Reply(incoming, std::move(reply));

  const bool restarted = packet.incarnation() > asker.incarnation;
  if (!restarted && ask.token() < asker.ask.token()) return false;
  const bool news = restarted || ask.wish() != asker.ask.wish() ||
                    ask.quorate() != asker.ask.quorate() ||
                    !ask.suspects().empty() ||
                    (ask.wish() == Packet::Ask::STAY && ask.has_profile()) ||
                    Includes(context_.better_voters, packet.node()) ||
                    context_.now - asker.talked_at >= kLate;
  asker.ask = ask;
  asker.incarnation = packet.incarnation();
  asker.view = packet.view();
  asker.talked_at =
      std::max(asker.talked_at, context_.now - ask.unanswered_ms() * 1ms);
  return news;
}

void Grantor::OnView(const View* previous) {
  const View& view = context_.view();
  if (previous == nullptr || !context_.voter) {
    askers_.clear();
    quiet_.clear();
    suspects_.clear();
  }
  if (!context_.voter) return;
  if (previous == nullptr || previous->voters_since != view.voters_since) {
    all_granted_at_ = context_.now;
  }
  for (const Member& member : view.members) {
    if (previous == nullptr || member.since > previous->number) {
      askers_[member.id.node].watched_since = context_.now;
    }
  }
}

bool Grantor::Review() {
  const View& view = context_.view();
  const Instant now = context_.now;
  // A voter that was itself paused or cut off is no judge of silence, and gives
  // the others time to get through again.
  const bool fit = Quorate() && now - reviewed_at_ < kQuiet;
  if (!fit) all_excused_at_ = now - context_.drop_after() / 2;
  reviewed_at_ = now;

  std::vector<NodeId> suspects;
  quiet_.clear();
  for (const Member& member : view.members) {
    Asker& asker = askers_[member.id.node];
    const Instant heard = std::max(asker.talked_at, asker.watched_since);
    if (now - heard < kQuiet || !fit) continue;
    if (quiet_.size() < kMaxQuiet) quiet_.push_back(member.id.node);
    if (context_.Reached(std::max(heard, all_excused_at_) +
                         context_.drop_after())) {
      suspects.push_back(member.id.node);
    }
  }
  std::erase_if(askers_, [&](const auto& entry) {
    return now - entry.second.talked_at > context_.drop_after() &&
           view.FindNode(entry.first) == nullptr;
  });
  return std::exchange(suspects_, suspects) != suspects;
}

void Grantor::Report(Packet::Ask& ask) const {
  for (const NodeId node : suspects_) ask.add_suspects(node);
  ask.set_quorate(Quorate());
  ask.set_undecided(context_.durable.vote.has_change());
}

Instant Grantor::LeasesEnd(const v1::ViewChange& change) const {
  if (change.drop().empty() || !context_.config.lease_wait) return kLongAgo;
  Instant last = all_granted_at_;
  for (const NodeId node : change.drop()) {
    if (const auto asker = askers_.find(node); asker != askers_.end()) {
      last = std::max(last, asker->second.granted_at);
    }
  }
  return last + context_.drop_after();
}

const Asker* Grantor::Recent(NodeId node, Duration limit) const {
  const auto asker = askers_.find(node);
  return asker != askers_.end() &&
                 context_.now - asker->second.talked_at < limit
             ? &asker->second
             : nullptr;
}

bool Grantor::Quorate() const {
  size_t heard = 0;
  for (const Voter& voter : context_.view().voters) {
    heard += voter.node == context_.node() || Recent(voter.node, kQuiet);
  }
  return heard >= context_.majority();
}

bool Grantor::IsProposer() const {
  for (const Voter& voter : context_.view().voters) {
    if (voter.node == context_.node()) return Quorate();
    const Asker* elder = Recent(voter.node, kQuiet);
    // Voters that are new to each other have yet to report.
    if (context_.now - all_granted_at_ < kLate ||
        (elder != nullptr && elder->ask.quorate())) {
      return false;
    }
  }
  return false;
}

}  // namespace troupe::membership
