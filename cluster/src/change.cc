#include "cluster/src/change.h"

#include <cstddef>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "troupe/cluster/view.h"
#include "troupe/v1/cluster.pb.h"

namespace troupe::membership {
namespace {

using google::protobuf::RepeatedPtrField;

constexpr size_t kMaxAncestors = 16;

void EncodeFacts(const Facts& facts,
                 RepeatedPtrField<v1::ClusterMember::Fact>& out) {
  for (const auto& [key, value] : facts) {
    v1::ClusterMember::Fact& fact = *out.Add();
    fact.set_key(key);
    fact.set_value(value);
  }
}

Facts DecodeFacts(const RepeatedPtrField<v1::ClusterMember::Fact>& facts) {
  Facts out;
  for (const auto& fact : facts) out.emplace(fact.key(), fact.value());
  return out;
}

std::vector<Voter> DecodeVoters(
    const RepeatedPtrField<v1::ClusterVoter>& voters) {
  std::vector<Voter> out;
  for (const auto& voter : voters) {
    out.push_back({voter.node(), voter.address()});
  }
  return out;
}

}  // namespace

void Encode(const Member& member, v1::ClusterMember& out) {
  out.set_node(member.id.node);
  out.set_incarnation(member.id.incarnation);
  out.set_address(member.address);
  for (const auto& role : member.roles) out.add_roles(role);
  out.set_zone(member.zone);
  out.set_version(member.version);
  EncodeFacts(member.facts, *out.mutable_facts());
  EncodeFacts(member.terms, *out.mutable_terms());
  out.set_status(static_cast<v1::ClusterMember::Status>(member.status));
  out.set_since(member.since);
}

void Encode(const Voter& voter, v1::ClusterVoter& out) {
  out.set_node(voter.node);
  out.set_address(voter.address);
}

void Encode(const View& view, v1::ClusterView& out) {
  out.set_lineage(view.lineage);
  for (const Lineage ancestor : view.ancestors) out.add_ancestors(ancestor);
  out.set_number(view.number);
  for (const Member& member : view.members) Encode(member, *out.add_members());
  for (const Voter& voter : view.voters) Encode(voter, *out.add_voters());
  out.set_voters_since(view.voters_since);
  out.set_last_removal(view.last_removal);
  out.set_formed(view.formed);
}

Member Decode(const v1::ClusterMember& member) {
  return {.id = {member.node(), member.incarnation()},
          .address = member.address(),
          .roles = {member.roles().begin(), member.roles().end()},
          .zone = member.zone(),
          .version = member.version(),
          .facts = DecodeFacts(member.facts()),
          .terms = DecodeFacts(member.terms()),
          .status = v1::ClusterMember::Status_IsValid(member.status())
                        ? static_cast<MemberStatus>(member.status())
                        : MemberStatus::kJoining,
          .since = member.since()};
}

View Decode(const v1::ClusterView& view) {
  View out{.lineage = view.lineage(),
           .ancestors = {view.ancestors().begin(), view.ancestors().end()},
           .number = view.number(),
           .voters = DecodeVoters(view.voters()),
           .voters_since = view.voters_since(),
           .last_removal = view.last_removal(),
           .formed = view.formed()};
  for (const auto& member : view.members()) {
    out.members.push_back(Decode(member));
  }
  return out;
}

View Apply(const View& view, const v1::ViewChange& change) {
  if (change.has_founding()) return Decode(change.founding());
  View next = view;
  ++next.number;

  std::set<NodeId> removed(change.drop().begin(), change.drop().end());
  removed.insert(change.release().begin(), change.release().end());
  if (!removed.empty()) next.last_removal = next.number;
  std::erase_if(next.members, [&](const Member& member) {
    return removed.contains(member.id.node);
  });

  for (const v1::ClusterMember& joiner : change.admit()) {
    Member& member = next.members.emplace_back(Decode(joiner));
    member.status = MemberStatus::kJoining;
    member.since = next.number;
    for (Voter& voter : next.voters) {
      if (voter.node == member.id.node) voter.address = member.address;
    }
  }

  for (const v1::ClusterMember& profile : change.restate()) {
    for (Member& member : next.members) {
      if (member.id.node != profile.node()) continue;
      member.facts = DecodeFacts(profile.facts());
      member.terms = DecodeFacts(profile.terms());
    }
  }

  const std::set<NodeId> leaving(change.leaving().begin(),
                                 change.leaving().end());
  next.formed |= change.promote();
  for (Member& member : next.members) {
    if (leaving.contains(member.id.node)) {
      member.status = MemberStatus::kLeaving;
    } else if (change.promote() && member.status == MemberStatus::kJoining) {
      member.status = MemberStatus::kUp;
    }
  }

  if (!change.voters().empty() || change.end()) {
    next.voters = DecodeVoters(change.voters());
    next.voters_since = next.number;
  }
  return next;
}

void Amend(Facts& facts, const Facts& changes) {
  for (const auto& [key, value] : changes) {
    if (value.empty()) {
      facts.erase(key);
    } else {
      facts[key] = value;
    }
  }
}

std::string DescribeClash(const std::string& key, const std::string& value,
                          const Member& member) {
  return absl::StrCat(key, " is ", value, " here, but ", member.terms.at(key),
                      " on member ", member.address);
}

std::optional<std::string> FindClash(const View& view, NodeId node,
                                     const Facts& terms) {
  for (const Member& member : view.members) {
    if (member.id.node == node) continue;
    for (const auto& [key, value] : terms) {
      const auto other = member.terms.find(key);
      if (other != member.terms.end() && other->second != value) {
        return DescribeClash(key, value, member);
      }
    }
  }
  return std::nullopt;
}

v1::ViewChange Founding(Lineage lineage, Member founder, bool formed,
                        const View& former,
                        const std::vector<Lineage>& others) {
  View first{.lineage = lineage,
             .number = 1,
             .voters = {{founder.id.node, founder.address}},
             .voters_since = 1,
             .formed = formed};
  for (const auto& list : {{former.lineage}, others, former.ancestors}) {
    for (const Lineage ancestor : list) {
      if (ancestor != 0 && first.ancestors.size() < kMaxAncestors &&
          !Contains(first.ancestors, ancestor)) {
        first.ancestors.push_back(ancestor);
      }
    }
  }
  founder.status = formed ? MemberStatus::kUp : MemberStatus::kJoining;
  founder.since = 1;
  first.members.push_back(std::move(founder));
  v1::ViewChange change;
  Encode(first, *change.mutable_founding());
  return change;
}

}  // namespace troupe::membership
