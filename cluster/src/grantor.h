#ifndef TROUPE_CLUSTER_SRC_GRANTOR_H_
#define TROUPE_CLUSTER_SRC_GRANTOR_H_

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "cluster/src/context.h"
#include "cluster/src/links.h"

namespace troupe::membership {

// What a voter knows of one node that asks it for leases.
struct Asker {
  // The newest ask, and the incarnation and view that it came from.
  Packet::Ask ask;
  uint64_t incarnation = 0;
  uint64_t view = 0;
  Instant talked_at = kLongAgo;  // Packets last passed in both directions.
  // The incarnation and token of the newest ask that was granted, and when.
  std::pair<uint64_t, int64_t> granted_ask;
  Instant granted_at = kLongAgo;
  Instant watched_since = kLongAgo;  // Silence before this does not count.
};

// A voter's side of leases: grants them, and notices who has gone silent. It
// stores nothing, and makes up for that by counting everyone as just granted
// whenever it cannot know better.
class Grantor {
 public:
  Grantor(Context& context, Links& links) : context_(context), links_(links) {}

  // Answers an ask. Returns whether it may call for a new view.
  bool OnAsk(const Incoming& incoming);
  // `previous` is null if this node was not a voter of this lineage until now.
  void OnView(const View* previous);
  // Brings the verdicts up to date. Returns whether the suspects changed.
  bool Review();
  // Adds this voter's verdicts to its own ask.
  void Report(Packet::Ask& ask) const;

  // When no lease that this voter had a part in is left to those whom `change`
  // drops. It grants them no more while its vote holds the change.
  Instant LeasesEnd(const v1::ViewChange& change) const;

  // Whether this is the first voter in touch with a majority of the others.
  bool IsProposer() const;
  const std::map<NodeId, Asker>& askers() const { return askers_; }
  // Null unless `node` has been in touch within `limit`.
  const Asker* Recent(NodeId node, Duration limit) const;

 private:
  bool MayGrant(const Packet& packet) const;
  bool Quorate() const;

  Context& context_;
  Links& links_;
  std::map<NodeId, Asker> askers_;
  Instant all_granted_at_ = kLongAgo;
  Instant all_excused_at_ = kLongAgo;
  Instant reviewed_at_ = kLongAgo;
  std::vector<NodeId> quiet_;
  std::vector<NodeId> suspects_;
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_GRANTOR_H_
