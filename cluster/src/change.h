// Views in their wire form, and the step from one view to the next.
#ifndef TROUPE_CLUSTER_SRC_CHANGE_H_
#define TROUPE_CLUSTER_SRC_CHANGE_H_

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "troupe/cluster/view.h"
#include "troupe/v1/cluster.pb.h"

namespace troupe::membership {

void Encode(const Member& member, v1::ClusterMember& out);
void Encode(const Voter& voter, v1::ClusterVoter& out);
void Encode(const View& view, v1::ClusterView& out);
Member Decode(const v1::ClusterMember& member);
View Decode(const v1::ClusterView& view);

// The view that follows `view`. Every node must get the same result.
View Apply(const View& view, const v1::ViewChange& change);

// Sets `changes` in `facts`, and removes those whose value is empty.
void Amend(Facts& facts, const Facts& changes);

// Says that `member` states the term `key` otherwise than as `value`.
std::string DescribeClash(const std::string& key, const std::string& value,
                          const Member& member);
// Says which of `terms` a member other than `node` states otherwise, if any.
std::optional<std::string> FindClash(const View& view, NodeId node,
                                     const Facts& terms);

// A change that starts `lineage` with `founder` alone. It replaces the lineage
// of `former`, that one's ancestors, and `others`.
v1::ViewChange Founding(Lineage lineage, Member founder, bool formed,
                        const View& former, const std::vector<Lineage>& others);

template <class Range, class Value>
bool Contains(const Range& range, const Value& value) {
  return std::find(range.begin(), range.end(), value) != range.end();
}

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_CHANGE_H_
