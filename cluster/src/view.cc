#include "troupe/cluster/view.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "cluster/src/voters.h"

namespace troupe {
namespace {

template <class Predicate>
const Member* First(const std::vector<Member>& members, Predicate matches) {
  const auto found = std::find_if(members.begin(), members.end(), matches);
  return found == members.end() ? nullptr : &*found;
}

}  // namespace

std::string_view ToString(MemberStatus status) {
  constexpr std::string_view kNames[] = {"joining", "up", "leaving"};
  return kNames[static_cast<int>(status)];
}

bool Member::HasRole(std::string_view role) const {
  return std::find(roles.begin(), roles.end(), role) != roles.end();
}

const Member* View::Find(MemberId id) const {
  return First(members, [&](const Member& m) { return m.id == id; });
}

const Member* View::FindNode(NodeId node) const {
  return First(members, [&](const Member& m) { return m.id.node == node; });
}

const Member* View::FindAddress(std::string_view address) const {
  return First(members, [&](const Member& m) { return m.address == address; });
}

const Member* View::Oldest(std::string_view role) const {
  return First(members, [&](const Member& m) {
    return role.empty() || m.HasRole(role);
  });
}

bool View::IsVoter(NodeId node) const {
  return membership::Includes(voters, node);
}

}  // namespace troupe
