#include "cluster/src/membership.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "cluster/src/change.h"
#include "cluster/src/voters.h"

namespace troupe::membership {
namespace {

// How long the last nodes of a cluster stay to answer those that missed its
// end.
constexpr Duration kLinger = 120ms;
// A node dropped for a broken link waits twice as long each time to rejoin.
constexpr Duration kMinBackoff = 2s;
constexpr Duration kMaxBackoff = 60s;

}  // namespace

Membership::Membership(Config config, Durable stored, uint64_t seed,
                       Instant now)
    : context_{.config = std::move(config),
               .durable = std::move(stored),
               .random = std::mt19937_64(seed),
               .now = now},
      unleased_since_(now) {
  context_.config.options.terms["the time after which a member is dropped"] =
      FormatDuration(context_.drop_after());
  MemberId& self = context_.durable.self;
  if (self.node == 0) self.node = context_.RandomId();
  ++self.incarnation;
  context_.effects.store = true;
  if (!context_.holding()) {
    seeds_.StartSeeking();
    return;
  }
  const View& view = context_.view();
  joining_since_ = view.number;
  ReadView();
  grantor_.OnView(nullptr);
  const ClusterOptions& options = context_.config.options;
  if (view.members.size() > 1 || !options.seeds.empty() ||
      !options.seed_dns.empty()) {
    cautious_until_ = now + kFoundingWait;
  }
}

void Membership::BeginEvent(Instant now) {
  context_.now = now;
  if (std::exchange(effects_taken_, false)) {
    context_.effects.store = false;
    context_.effects.send.clear();
  }
}

void Membership::Receive(const std::string& address, Packet packet,
                         Instant now) {
  BeginEvent(now);
  if (ended_ || packet.node() == 0 || packet.incarnation() == 0) return;
  if (!packet.has_relay()) {
    Dispatch({packet, address, nullptr});
  } else if (packet.relay().to() != 0) {
    links_.Forward(address, std::move(packet));
  } else {
    Dispatch({packet, packet.relay().origin(), &address});
  }
}

void Membership::SetSeeds(const std::vector<std::string>& addresses) {
  seeds_.Set(addresses);
  Rethink();
}

void Membership::Redeclare(const Facts& facts, const Facts& terms) {
  Amend(context_.config.options.facts, facts);
  Amend(context_.config.options.terms, terms);
  CompareProfile();
  Rethink();
}

void Membership::Leave() {
  if (std::exchange(leaving_, true)) return;
  if (!context_.member) Release();
  ask_now_ = true;
  Rethink();
}

void Membership::HandedOver(MemberId id) {
  if (id == context_.self() && leaving_) Release();
}

absl::Status Membership::Order(Packet::Order::Kind kind,
                               const std::vector<std::string>& addresses,
                               Instant deadline, Instant now) {
  BeginEvent(now);
  Rethink();
  return orders_.Add(kind, addresses, deadline, CutOff());
}

Effects& Membership::Advance(Instant now) {
  BeginEvent(now);
  std::vector<Packet>& loopback = links_.loopback();
  while (!ended_ && (context_.wake <= now || !loopback.empty())) {
    for (size_t i = 0; i < loopback.size(); ++i) {
      const Packet packet = std::move(loopback[i]);
      // One sent before this node took a new id is of no more use.
      if (packet.node() != context_.node()) continue;
      Dispatch({packet, context_.config.address, nullptr});
    }
    loopback.clear();
    if (context_.wake <= now) {
      context_.wake = kNever;
      Think();
    }
  }
  if (ended_) context_.wake = kNever;
  effects_taken_ = true;
  return context_.effects;
}

void Membership::Dispatch(const Incoming& incoming) {
  const Packet& packet = incoming.packet;
  if (packet.node() != context_.node()) {
    if (context_.holding() &&
        gossip_.ShouldDefect(
            packet, context_.now - unleased_since_ > context_.drop_after())) {
      Defect(packet.lineage());
    }
    // An update comes first, so that what follows sees the sender's lineage.
    if (packet.has_update() && (context_.holding() || !leaving_)) {
      if (std::optional<View> view = gossip_.Read(packet)) {
        Install(*std::move(view));
        if (context_.view().voters.empty()) Retire();
      }
    }
    links_.OnPacket(incoming);
    gossip_.Inform(incoming);
    if (!context_.holding() && packet.holding() &&
        !gossip_.IsObsolete(packet)) {
      seeds_.OnViewHeld();
    }
    if (packet.leased() && context_.IsKin(packet) &&
        context_.now < std::exchange(cautious_until_, kLongAgo)) {
      Rethink();
    }
    if (released_) Rethink();
  }

  switch (packet.body_case()) {
    case Packet::kPing:
      links_.AnswerPing(incoming);
      break;
    case Packet::kPong:
      seeds_.OnPong(packet);
      if (!context_.holding()) {
        Rethink();
      } else if (context_.IsKin(packet) &&
                 packet.view() < context_.view().voters_since &&
                 context_.view().IsVoter(packet.node())) {
        // It was asked before it knew that it votes, and has now been told.
        next_round_ = std::min(next_round_, context_.now + kRetry / 5);
        Rethink();
      }
      break;
    case Packet::kAsk:
      if (!context_.voter || !context_.IsKin(packet)) {
        links_.AnswerPing(incoming);
      } else if (grantor_.OnAsk(incoming)) {
        Rethink();
      }
      break;
    case Packet::kGrant:
      if (!context_.IsKin(packet)) break;
      lease_.OnGrant(packet, context_.member && !released_);
      unleased_since_ = std::max(unleased_since_, context_.lease_until);
      break;
    case Packet::kPaxos:
      OnPaxos(packet);
      break;
    case Packet::kOrder:
      OnOrder(packet);
      break;
    default:
      break;
  }
}

void Membership::OnPaxos(const Packet& packet) {
  const bool takes_part =
      context_.holding() ? context_.voter && context_.IsKin(packet) &&
                               packet.view() == context_.view().number
                         : !packet.holding() && !leaving_ && seeds_.HasWaited();
  if (!takes_part) return;
  const Packet::Paxos::Step step = packet.paxos().step();
  if (step == Packet::Paxos::PREPARE || step == Packet::Paxos::ACCEPT) {
    acceptor_.OnRequest(packet);
  } else {
    proposer_.OnAnswer(packet);
  }
  Rethink();
}

void Membership::OnOrder(const Packet& packet) {
  const Packet::Order& order = packet.order();
  if (order.kind() == Packet::Order::REFOUNDING) {
    if (context_.IsKin(packet)) orders_.OnRefounding(packet.node());
    return;
  }
  if (MemberId{order.node(), order.incarnation()} != context_.self()) return;
  switch (order.kind()) {
    case Packet::Order::LEAVE:
      Leave();
      break;
    case Packet::Order::DOWN:
      Depart(NodePhase::kDowned, "an operator took this node down");
      break;
    case Packet::Order::REFUSE:
      if (context_.member) break;
      Depart(NodePhase::kFailed,
             "the cluster refused this node: " + order.reason());
      break;
    case Packet::Order::SUPERSEDED:
      if (!context_.holding() || packet.lineage() == context_.view().lineage ||
          (context_.leased() && !packet.leased())) {
        break;
      }
      Defect(packet.lineage());
      break;
    default:
      break;
  }
}

void Membership::Think() {
  if (released_) TryToExit();
  if (ended_) return;
  if (!context_.holding()) {
    if (leaving_) return;
    seeds_.Contact();
    Found();
    return;
  }
  seeds_.Contact();
  if (context_.voter && grantor_.Review()) ask_now_ = true;
  if (context_.Every(kRound, next_round_)) {
    ask_now_ = true;
    links_.Probe();
    if (context_.now - unleased_since_ > kLate) links_.Canvass();
    unreachable_ = lease_.Unreachable();
  }
  if (released_ && context_.Every(kRetry, next_ask_)) ask_now_ = true;
  if (std::exchange(ask_now_, false)) Ask();
  if (orders_.Advance(CutOff())) {
    Refound();
  } else if (context_.voter) {
    Govern();
  }
}

Packet::Ask::Wish Membership::Wish() const {
  if (released_) return Packet::Ask::RELEASE;
  if (context_.member) return leaving_ ? Packet::Ask::LEAVE : Packet::Ask::STAY;
  // The backoff ends early if the link is mended.
  return context_.now < backoff_until_ && links_.AnyRelayed()
             ? Packet::Ask::WAIT
             : Packet::Ask::JOIN;
}

void Membership::Ask() {
  Packet::Ask ask;
  ask.set_wish(Wish());
  if (ask.wish() == Packet::Ask::JOIN ||
      (ask.wish() == Packet::Ask::STAY && misstated_)) {
    Encode(Profile(), *ask.mutable_profile());
  }
  links_.ReportBroken(ask);
  if (context_.voter) grantor_.Report(ask);
  lease_.AskVoters(ask);
}

Member Membership::Profile() const {
  const ClusterOptions& options = context_.config.options;
  return {.id = context_.self(),
          .address = context_.config.address,
          .roles = options.roles,
          .zone = options.zone,
          .version = options.version,
          .facts = options.facts,
          .terms = options.terms};
}

bool Membership::CutOff() const {
  return context_.holding() && !context_.leased() &&
         context_.now - unleased_since_ > kLate && !lease_.HearsMajority();
}

void Membership::Install(View next) {
  Durable& durable = context_.durable;
  const std::shared_ptr<const View> previous = std::exchange(
      durable.view, std::make_shared<const View>(std::move(next)));
  const View& view = context_.view();
  const bool continues = std::exchange(durable.holding, true);
  const bool was_member = context_.member;
  const bool was_voter = context_.voter;
  durable.vote.Clear();
  context_.effects.store = true;
  proposer_.Abandon();
  Rethink();
  if (!continues) {
    joining_since_ = view.number;
    unleased_since_ = context_.now;
  }

  ReadView();
  // Even a node that never saw itself in a view may have been in one it missed.
  if (!context_.member && (was_member || view.last_removal > joining_since_)) {
    if (was_member && links_.AnyRelayed()) {
      if (context_.now - backoff_until_ > kMaxBackoff) backoff_ = {};
      backoff_ = std::clamp(2 * backoff_, kMinBackoff, kMaxBackoff);
      backoff_until_ = context_.now + backoff_;
    }
    OnIncarnationOver();
  }
  links_.OnView(continues ? previous->number : 0);
  grantor_.OnView(was_voter ? previous.get() : nullptr);
  orders_.OnView();
  unreachable_ = lease_.Unreachable();
  ask_now_ |= !continues || context_.member != was_member || context_.voter ||
              view.voters_since != previous->voters_since ||
              Includes(context_.better_voters, context_.node());
}

void Membership::ReadView() {
  const View& view = context_.view();
  context_.member = view.Find(context_.self()) != nullptr;
  context_.voter = view.IsVoter(context_.node());
  context_.better_voters = BetterVoters(view);
  relied_on_ |=
      context_.voter && (view.members.size() > 1 || view.voters.size() > 1);
  CompareProfile();
}

void Membership::CompareProfile() {
  const ClusterOptions& options = context_.config.options;
  const Member* stated = context_.view().Find(context_.self());
  misstated_ = stated != nullptr && (stated->facts != options.facts ||
                                     stated->terms != options.terms);
  ask_now_ |= misstated_;
}

void Membership::OnIncarnationOver() {
  lease_.Withdraw();
  ++context_.durable.self.incarnation;
  context_.effects.store = true;
  context_.member = false;
  joining_since_ = context_.view().number;
  unleased_since_ = std::min(unleased_since_, context_.now);
  released_ |= leaving_;
  ask_now_ = true;
}

// The node forgets its votes, so it goes on under an id that no view counts on.
void Membership::Retire() {
  OnIncarnationOver();
  Durable& durable = context_.durable;
  durable.self.node = context_.RandomId();
  durable.holding = false;
  durable.vote.Clear();
  context_.voter = false;
  proposer_.Abandon();
  grantor_.OnView(nullptr);
  orders_.OnView();
  seeds_.StartSeeking();
  unreachable_.clear();
  Rethink();
}

// Knowing its old lineage for obsolete keeps the node from adopting it again.
void Membership::Defect(Lineage to) {
  Retire();
  context_.durable.view = std::make_shared<const View>(
      View{.lineage = to, .ancestors = {context_.view().lineage}});
}

void Membership::Depart(NodePhase end, std::string reason) {
  if (released_) return;
  end_ = end;
  end_reason_ = std::move(reason);
  leaving_ = true;
  Release();
}

void Membership::Release() {
  released_ = true;
  lease_.Withdraw();
  unleased_since_ = std::min(unleased_since_, context_.now);
  ask_now_ = true;
  Rethink();
}

void Membership::TryToExit() {
  const View& view = context_.view();
  if (context_.holding()) {
    if (context_.voter || view.FindNode(context_.node()) != nullptr) return;
    // The new voters must be able to go on without the old.
    size_t informed = 0;
    for (const Voter& voter : view.voters) {
      informed += links_.ViewOf(voter.node) >= view.voters_since;
    }
    if (relied_on_ && informed < context_.majority()) {
      // If nobody is staying, they may have gone already.
      if (std::any_of(view.members.begin(), view.members.end(), IsStaying)) {
        return;
      }
      exit_at_ = std::min(exit_at_, context_.now + kLinger);
      if (!context_.Reached(exit_at_)) return;
    }
    Ask();  // Takes back a join that may be under way.
    Retire();
  } else if (relied_on_ && view.voters.empty()) {
    exit_at_ = std::min(exit_at_, context_.now + kLinger);
    if (!context_.Reached(exit_at_)) return;
  }
  ended_ = true;
}

}  // namespace troupe::membership
