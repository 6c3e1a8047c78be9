#include "cluster/src/voters.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "cluster/src/change.h"
#include "troupe/cluster/internal/voter_count.h"

namespace troupe::membership {
namespace {

std::vector<Voter> ChooseVoters(const View& view) {
  const auto staying =
      std::count_if(view.members.begin(), view.members.end(), IsStaying);
  const size_t count = VoterCount(staying);
  std::vector<const Member*> chosen;
  while (chosen.size() < count) {
    const Member* best = nullptr;
    ptrdiff_t fewest = 0;
    for (const Member& member : view.members) {
      if (!IsStaying(member) || Contains(chosen, &member)) continue;
      const auto neighbours = std::count_if(
          chosen.begin(), chosen.end(),
          [&](const Member* voter) { return voter->zone == member.zone; });
      if (best == nullptr || neighbours < fewest) {
        best = &member;
        fewest = neighbours;
      }
    }
    chosen.push_back(best);
  }
  std::sort(chosen.begin(), chosen.end());
  std::vector<Voter> voters;
  for (const Member* member : chosen) {
    voters.push_back({member->id.node, member->address});
  }
  return voters;
}

}  // namespace

std::vector<Voter> BetterVoters(const View& view) {
  std::vector<Voter> voters = ChooseVoters(view);
  if (voters.size() == view.voters.size() &&
      std::all_of(voters.begin(), voters.end(),
                  [&](const Voter& v) { return view.IsVoter(v.node); })) {
    voters.clear();
  }
  return voters;
}

}  // namespace troupe::membership
