#ifndef TROUPE_CLUSTER_INTERNAL_VOTER_COUNT_H_
#define TROUPE_CLUSTER_INTERNAL_VOTER_COUNT_H_

#include <cstddef>

namespace troupe {

// How many of that many members vote, once the cluster has settled.
constexpr size_t VoterCount(size_t members) {
  if (members >= 5) return 5;
  if (members >= 3) return 3;
  return members >= 1 ? 1 : 0;
}

}  // namespace troupe

#endif  // TROUPE_CLUSTER_INTERNAL_VOTER_COUNT_H_
