#include "cluster/src/planner.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cluster/src/change.h"
#include "cluster/src/voters.h"

namespace troupe::membership {
namespace {

using Ask = Packet::Ask;

class Planner {
 public:
  Planner(const Context& context, const Grantor& grantor)
      : context_(context), grantor_(grantor), view_(context.view()) {}

  Plan Make(bool admit) && {
    PlanDepartures();
    if (removed_.empty()) PlanBrokenLink();
    if (admit || !IsEmpty()) PlanJoins();
    if (IsEmpty()) PlanVoters();
    if (IsEmpty()) PlanRestatements();
    PlanEnd();
    PlanPromotion();
    plan_.needed |= !IsEmpty();
    return std::move(plan_);
  }

 private:
  bool IsEmpty() const { return plan_.change.ByteSizeLong() == 0; }

  // Null unless this very incarnation is in touch, and knows that it is in.
  const Asker* Active(const Member& member) const {
    const Asker* asker = grantor_.Recent(member.id.node, kLate);
    return asker != nullptr && asker->incarnation == member.id.incarnation &&
                   asker->view >= member.since
               ? asker
               : nullptr;
  }

  void Drop(NodeId node) {
    plan_.change.add_drop(node);
    removed_.insert(node);
  }

  void PlanDepartures() {
    std::map<NodeId, size_t> accusers;
    for (const Voter& voter : view_.voters) {
      const Asker* report = grantor_.Recent(voter.node, kLate);
      if (report == nullptr || report->view != view_.number) continue;
      plan_.needed |= report->ask.undecided();
      for (const NodeId node : report->ask.suspects()) ++accusers[node];
    }
    for (const Member& member : view_.members) {
      const NodeId node = member.id.node;
      const Asker& asker = grantor_.askers().at(node);
      const bool current = asker.incarnation == member.id.incarnation;
      // A later incarnation proves that this one is over: it has either seen
      // its own drop, or taken the lock on the data directory.
      if (asker.incarnation > member.id.incarnation ||
          (current && asker.ask.wish() == Ask::RELEASE)) {
        plan_.change.add_release(node);
        removed_.insert(node);
      } else if (const auto count = accusers.find(node);
                 count != accusers.end() &&
                 count->second >= context_.majority()) {
        Drop(node);
      } else if (current && asker.ask.wish() == Ask::LEAVE &&
                 IsStaying(member)) {
        plan_.change.add_leaving(node);
      }
    }
  }

  // Drops one end of an overdue link: the one with more broken links, so that a
  // sick node does not take the others out one by one, or else the younger.
  void PlanBrokenLink() {
    std::map<const Member*, std::set<const Member*>> broken;
    std::set<const Member*> overdue;
    for (const Member& member : view_.members) {
      const Asker* asker = Active(member);
      if (asker == nullptr) continue;
      for (const Ask::BrokenLink& link : asker->ask.broken()) {
        const Member* peer = view_.FindNode(link.peer());
        if (peer == nullptr || peer->since > asker->view) continue;
        broken[&member].insert(peer);
        broken[peer].insert(&member);
        if (link.overdue()) overdue.insert({&member, peer});
      }
    }
    const Member* worst = nullptr;
    for (const Member* end : overdue) {  // In the view's order.
      if (worst == nullptr || broken[end].size() >= broken[worst].size()) {
        worst = end;
      }
    }
    if (worst != nullptr) Drop(worst->id.node);
  }

  std::vector<const v1::ClusterMember*> Joiners() const {
    std::vector<const v1::ClusterMember*> joiners;
    for (const auto& [node, asker] : grantor_.askers()) {
      // After a removal, the join might be that of the very member removed.
      if (asker.ask.wish() != Ask::JOIN || asker.view < view_.last_removal ||
          asker.ask.profile().node() != node ||
          grantor_.Recent(node, kQuiet) == nullptr) {
        continue;
      }
      const Member* member = view_.FindNode(node);
      if (member == nullptr || member->id.incarnation < asker.incarnation) {
        joiners.push_back(&asker.ask.profile());
      }
    }
    return joiners;
  }

  void PlanJoins() {
    const std::vector<const v1::ClusterMember*> joiners = Joiners();
    if (joiners.empty()) return;
    struct Term {
      std::string_view value;
      const Member* witness = nullptr;  // One that holds it and is staying.
    };
    std::map<std::string_view, Term> terms;
    std::set<std::string_view> addresses;
    for (const Member& member : view_.members) {
      if (removed_.contains(member.id.node)) continue;
      addresses.insert(member.address);
      for (const auto& [key, value] : member.terms) {
        Term& term = terms.try_emplace(key, Term{value}).first->second;
        if (term.witness == nullptr && IsStaying(member) && Active(member)) {
          term.witness = &member;
        }
      }
    }
    // A clash with a member that may be dead or going only makes a joiner wait.
    for (const v1::ClusterMember* joiner : joiners) {
      bool fits = !addresses.contains(joiner->address());
      for (const auto& own : joiner->terms()) {
        const auto term = terms.find(own.key());
        if (term == terms.end() || term->second.value == own.value()) continue;
        fits = false;
        if (const Member* witness = term->second.witness) {
          plan_.refusals.push_back(
              {{joiner->node(), joiner->incarnation()},
               DescribeClash(own.key(), own.value(), *witness)});
          break;
        }
      }
      if (!fits) continue;
      *plan_.change.add_admit() = *joiner;
      addresses.insert(joiner->address());
      for (const auto& own : joiner->terms()) {
        terms.try_emplace(own.key(), Term{own.value()});
      }
    }
  }

  // The change stops all grants for a moment and restarts every lease wait, so
  // it must not get in the way of a drop, nor give a vote to the dead: a
  // new voter must have spoken since the view that calls for it.
  void PlanVoters() {
    const std::vector<Voter>& voters = context_.better_voters;
    const auto is_current = [&](const Voter& voter) {
      return grantor_.askers().at(voter.node).view == view_.number;
    };
    if (voters.empty() ||
        !std::all_of(voters.begin(), voters.end(), is_current) ||
        !std::all_of(view_.members.begin(), view_.members.end(),
                     [&](const Member& member) { return Active(member); })) {
      return;
    }
    for (const Voter& voter : voters) Encode(voter, *plan_.change.add_voters());
  }

  // A member whose terms clash sees that in a view, and takes them back.
  void PlanRestatements() {
    View restated;
    for (const Member& member : view_.members) {
      const Asker* asker = Active(member);
      if (asker == nullptr || asker->view != view_.number ||
          asker->ask.wish() != Ask::STAY || !asker->ask.has_profile()) {
        continue;
      }
      Member profile = Decode(asker->ask.profile());
      if (profile.id != member.id ||
          FindClash(view_, member.id.node, profile.terms) ||
          FindClash(restated, member.id.node, profile.terms)) {
        continue;
      }
      *plan_.change.add_restate() = asker->ask.profile();
      restated.members.push_back(std::move(profile));
    }
  }

  // A drop never ends the cluster: the dropped may come back.
  void PlanEnd() {
    if (static_cast<size_t>(plan_.change.release_size()) <
        view_.members.size()) {
      return;
    }
    for (const auto& [node, asker] : grantor_.askers()) {
      if (asker.ask.wish() != Ask::RELEASE && grantor_.Recent(node, kQuiet)) {
        return;
      }
    }
    plan_.change.set_end(plan_.change.admit().empty());
  }

  // Members go up only with the voters that suit their number, so a cluster
  // that shows three members up survives the loss of any one.
  void PlanPromotion() {
    const auto is_joining = [](const Member& member) {
      return member.status == MemberStatus::kJoining;
    };
    if (plan_.change.admit().empty() &&
        std::none_of(view_.members.begin(), view_.members.end(), is_joining)) {
      return;
    }
    const View next = Apply(view_, plan_.change);
    plan_.change.set_promote(
        std::any_of(next.members.begin(), next.members.end(), is_joining) &&
        BetterVoters(next).empty() &&
        (next.formed ||
         std::count_if(next.members.begin(), next.members.end(), IsStaying) >=
             context_.config.options.min_members));
  }

  const Context& context_;
  const Grantor& grantor_;
  const View& view_;
  Plan plan_;
  std::set<NodeId> removed_;
};

}  // namespace

Plan PlanNextView(const Context& context, const Grantor& grantor, bool admit) {
  return Planner(context, grantor).Make(admit);
}

}  // namespace troupe::membership
