// Which member has how many subscribers to what. It is one replicated LWWMap,
// in which each member writes only its own fields.
#ifndef TROUPE_CLUSTER_SRC_PUBSUB_REGISTRY_H_
#define TROUPE_CLUSTER_SRC_PUBSUB_REGISTRY_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/src/data/replica.h"
#include "troupe/cluster/view.h"

namespace troupe::pubsub {

inline constexpr char kRegistryKey[] = "subscribers";

struct Registration {
  std::string subject;
  std::string group;
  MemberId member;
  uint64_t since = 0;  // As in Member.
  size_t count = 0;
};

// A count of zero removes it.
void Register(data::Replica& replica,
              const std::vector<Registration>& registrations);
std::vector<Registration> LookUp(data::Replica& replica,
                                 std::string_view subject);
// Removes the registrations of those who have been taken out of `view`.
void RemoveDeparted(data::Replica& replica, const View& view);

// The subject that a field of the map is about.
std::string_view SubjectOf(std::string_view field);

}  // namespace troupe::pubsub

#endif  // TROUPE_CLUSTER_SRC_PUBSUB_REGISTRY_H_
