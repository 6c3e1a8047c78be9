#include "cluster/src/paxos.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "cluster/src/change.h"

namespace troupe::membership {
namespace {

using Paxos = Packet::Paxos;

std::pair<uint64_t, NodeId> Rank(const v1::ClusterBallot& ballot) {
  return {ballot.round(), ballot.node()};
}

Packet Message(Paxos::Step step, const v1::ClusterBallot& ballot) {
  Packet packet;
  packet.mutable_paxos()->set_step(step);
  *packet.mutable_paxos()->mutable_ballot() = ballot;
  return packet;
}

}  // namespace

void Acceptor::OnRequest(const Packet& packet) {
  const Paxos& request = packet.paxos();
  v1::ClusterVote& vote = context_.durable.vote;
  if (Rank(request.ballot()) < Rank(vote.promised())) {
    links_.Send(packet.node(), Message(Paxos::REJECT, vote.promised()));
    return;
  }
  if (Rank(request.ballot()) > Rank(vote.promised())) {
    *vote.mutable_promised() = request.ballot();
    context_.effects.store = true;
  }
  if (request.step() == Paxos::PREPARE) {
    Packet promise = Message(Paxos::PROMISE, request.ballot());
    if (vote.has_change()) {
      *promise.mutable_paxos()->mutable_accepted() = vote.accepted();
      *promise.mutable_paxos()->mutable_change() = vote.change();
    }
    links_.Send(packet.node(), std::move(promise));
    return;
  }
  // A late copy of the founding of a cluster that this node has since left.
  if (request.change().has_founding() &&
      request.change().founding().lineage() == context_.view().lineage) {
    return;
  }
  if (Rank(request.ballot()) != Rank(vote.accepted())) {
    *vote.mutable_accepted() = request.ballot();
    *vote.mutable_change() = request.change();
    context_.effects.store = true;
  }
  owes_answer_ = true;
}

void Acceptor::Advance() {
  const v1::ClusterVote& vote = context_.durable.vote;
  owes_answer_ &= vote.has_change();
  if (owes_answer_ && context_.Reached(grantor_.LeasesEnd(vote.change()))) {
    owes_answer_ = false;
    links_.Send(vote.accepted().node(),
                Message(Paxos::ACCEPTED, vote.accepted()));
  }
}

void Proposer::Begin(Electorate electorate) {
  if (active() || !context_.Reached(next_ballot_)) return;
  electorate_ = std::move(electorate);
  // This node's own stored promise keeps a restart from reusing a ballot.
  v1::ClusterVote& vote = context_.durable.vote;
  highest_round_ = std::max(highest_round_, vote.promised().round()) + 1;
  ballot_.set_round(highest_round_);
  ballot_.set_node(context_.node());
  *vote.mutable_promised() = ballot_;
  context_.effects.store = true;
  Enter(Phase::kPreparing);
}

void Proposer::Enter(Phase phase) {
  phase_ = phase;
  answers_.clear();
  next_send_ = kLongAgo;
}

void Proposer::OnAnswer(const Packet& packet) {
  const Paxos& answer = packet.paxos();
  if (!active() || !Contains(electorate_.nodes, packet.node())) return;
  if (answer.step() == Paxos::REJECT) {
    if (Rank(answer.ballot()) <= Rank(ballot_)) return;
    highest_round_ = std::max(highest_round_, answer.ballot().round());
    next_ballot_ =
        context_.now + kRetry * static_cast<int>(1 + context_.RandomBelow(4));
    Abandon();
  } else if (Rank(answer.ballot()) != Rank(ballot_)) {
    return;
  } else if (answer.step() == Paxos::PROMISE && phase_ == Phase::kPreparing) {
    answers_[packet.node()] = packet;
    if (answers_.size() >= electorate_.quorum) OnQuorumOfPromises();
  } else if (answer.step() == Paxos::ACCEPTED && phase_ == Phase::kAccepting) {
    answers_[packet.node()];
  }
}

void Proposer::OnQuorumOfPromises() {
  phase_ = Phase::kChoosing;
  const std::vector<Lineage> former = FormerLineages();
  const Paxos* latest = nullptr;
  for (const auto& [node, packet] : answers_) {
    const Paxos& promise = packet.paxos();
    // A founding that somebody has since left is history, not half done.
    if (!promise.has_change() ||
        Contains(former, promise.change().founding().lineage())) {
      continue;
    }
    if (latest == nullptr ||
        Rank(promise.accepted()) > Rank(latest->accepted())) {
      latest = &promise;
    }
  }
  if (latest != nullptr) Propose(latest->change());
}

std::vector<Lineage> Proposer::FormerLineages() const {
  std::vector<Lineage> lineages;
  for (const auto& [node, packet] : answers_) {
    if (!packet.holding() && packet.lineage() != 0) {
      lineages.push_back(packet.lineage());
    }
  }
  return lineages;
}

void Proposer::Propose(v1::ViewChange change) {
  change_ = std::move(change);
  Enter(Phase::kAccepting);
}

std::optional<v1::ViewChange> Proposer::Advance() {
  if (!active()) return std::nullopt;
  const bool accepting = phase_ == Phase::kAccepting;
  if (accepting && answers_.size() >= electorate_.quorum) {
    Abandon();
    return std::move(change_);
  }
  if (!context_.Every(kRetry, next_send_)) return std::nullopt;
  for (const NodeId node : electorate_.nodes) {
    if (answers_.contains(node)) continue;
    Packet request =
        Message(accepting ? Paxos::ACCEPT : Paxos::PREPARE, ballot_);
    if (accepting) *request.mutable_paxos()->mutable_change() = change_;
    links_.Send(node, std::move(request));
  }
  return std::nullopt;
}

}  // namespace troupe::membership
