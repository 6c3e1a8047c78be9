#include "troupe/cluster/state.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

#include "troupe/cluster/view.h"

namespace troupe {
namespace {

std::map<MemberId, MemberStatus> Statuses(const View& view) {
  std::map<MemberId, MemberStatus> statuses;
  for (const Member& member : view.members) statuses[member.id] = member.status;
  return statuses;
}

}  // namespace

std::string_view ToString(NodePhase phase) {
  constexpr std::string_view kNames[] = {
      "joining", "up", "suspended", "leaving", "left", "downed", "failed"};
  return kNames[static_cast<int>(phase)];
}

bool ClusterState::IsReachable(MemberId member) const {
  return !std::binary_search(unreachable.begin(), unreachable.end(), member);
}

std::vector<MemberEvent> EventsBetween(const ClusterState& before,
                                       const ClusterState& after) {
  using enum MemberEvent::Kind;
  std::vector<MemberEvent> events;
  const auto was = Statuses(*before.view);
  const auto is = Statuses(*after.view);
  for (const Member& member : before.view->members) {
    if (!is.contains(member.id)) events.push_back({kRemoved, member});
  }
  for (const Member& member : after.view->members) {
    const auto old = was.find(member.id);
    if (old == was.end()) events.push_back({kJoined, member});
    if (member.status != MemberStatus::kJoining &&
        (old == was.end() || old->second != member.status)) {
      events.push_back(
          {member.status == MemberStatus::kUp ? kUp : kLeaving, member});
    }
    const bool reachable = after.IsReachable(member.id);
    if (reachable != before.IsReachable(member.id)) {
      events.push_back({reachable ? kReachable : kUnreachable, member});
    }
  }
  const Member* oldest = after.view->Oldest();
  const Member* former = before.view->Oldest();
  if (oldest != nullptr && (former == nullptr || former->id != oldest->id)) {
    events.push_back({kOldest, *oldest});
  }
  return events;
}

}  // namespace troupe
