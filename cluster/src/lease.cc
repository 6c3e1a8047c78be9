#include "cluster/src/lease.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace troupe::membership {

void LeaseHolder::AskVoters(const Packet::Ask& ask) {
  const View& view = context_.view();
  std::erase_if(answers_,
                [&](const auto& entry) { return !view.IsVoter(entry.first); });
  for (const Voter& voter : view.voters) {
    Packet packet;
    Packet::Ask& copy = *packet.mutable_ask() = ask;
    copy.set_token(context_.now.time_since_epoch().count());
    copy.set_unanswered_ms(static_cast<uint32_t>(
        std::min<Duration>(links_.Unanswered(voter.node), 3600s) / 1ms));
    links_.Request(voter.node, std::move(packet));
  }
}

void LeaseHolder::OnGrant(const Packet& packet, bool wanted) {
  const Packet::Grant& grant = packet.grant();
  const View& view = context_.view();
  if (MemberId{grant.node(), grant.incarnation()} != context_.self() ||
      !view.IsVoter(packet.node())) {
    return;
  }
  Answer& answer = answers_[packet.node()];
  answer.at = context_.now;
  if (packet.view() == view.number) {
    answer.quiet.clear();
    for (const NodeId node : grant.quiet()) {
      if (const Member* member = view.FindNode(node)) {
        answer.quiet.push_back(member->id);
      }
    }
  }

  const Instant asked_at{Duration(grant.token())};
  if (!wanted || grant.voters_since() != view.voters_since ||
      asked_at > context_.now || asked_at < answer.asked_at) {
    return;
  }
  answer.asked_at = asked_at;
  answer.voters_since = grant.voters_since();

  // Only grants of one set of voters add up to a majority of that set.
  for (const auto& [node, candidate] : answers_) {
    const auto support =
        std::count_if(answers_.begin(), answers_.end(), [&](const auto& other) {
          return other.second.voters_since == view.voters_since &&
                 other.second.asked_at >= candidate.asked_at;
        });
    if (static_cast<size_t>(support) < context_.majority()) continue;
    // Nine tenths of a slow clock end before the whole of a fast one, while
    // both are within 5% of the true rate.
    context_.lease_until =
        std::max(context_.lease_until,
                 candidate.asked_at + context_.drop_after() / 10 * 9);
  }
}

void LeaseHolder::Withdraw() {
  answers_.clear();
  context_.lease_until = Instant::min();
}

bool LeaseHolder::HearsMajority() const {
  const auto heard =
      std::count_if(answers_.begin(), answers_.end(), [&](const auto& entry) {
        return context_.now - entry.second.at < 2 * kQuiet;
      });
  return static_cast<size_t>(heard) >= context_.majority();
}

std::vector<MemberId> LeaseHolder::Unreachable() const {
  std::map<MemberId, size_t> reports;
  for (const auto& [node, answer] : answers_) {
    if (context_.now - answer.at >= kQuiet) continue;
    for (const MemberId id : answer.quiet) ++reports[id];
  }
  for (const NodeId node : links_.Unreachable()) {
    if (const Member* member = context_.view().FindNode(node)) {
      reports[member->id] = context_.majority();
    }
  }
  std::vector<MemberId> members;
  for (const auto& [id, count] : reports) {
    if (count >= context_.majority() && id != context_.self() &&
        context_.view().Find(id) != nullptr) {
      members.push_back(id);
    }
  }
  return members;
}

}  // namespace troupe::membership
