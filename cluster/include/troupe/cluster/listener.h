#ifndef TROUPE_CLUSTER_LISTENER_H_
#define TROUPE_CLUSTER_LISTENER_H_

#include <functional>
#include <memory>
#include <vector>

#include "troupe/cluster/view.h"
#include "troupe/core/time.h"

namespace troupe {

// How a module that owns things under a lease follows membership. Calls come
// one at a time on the membership thread, and must not block. For each
// incarnation they are: OnView, then any of the others, and last OnDropped.
class ClusterListener {
 public:
  virtual ~ClusterListener() = default;

  // A newer view, which always holds `self`.
  virtual void OnView(const std::shared_ptr<const View>& /*view*/,
                      MemberId /*self*/) {}

  // Handlers may start or resume until then, on BootTime(). The time only
  // grows, except that a node that gives its lease up passes Instant::min():
  // that must take effect before the call returns.
  virtual void OnLease(Instant /*until*/) {}

  // The members that now seem out of reach, sorted. A hint for routing only:
  // they may still hold leases.
  virtual void OnUnreachable(const std::vector<MemberId>& /*members*/) {}

  // Follows the first view in which this node is leaving. Hand everything
  // over, then call `done` once, from any thread. All other members may be
  // leaving too.
  virtual void OnLeaving(std::function<void()> done) { done(); }

  // This incarnation is over, by a drop or a leave, and OnLease has withdrawn
  // its lease. Discard all that it owned: nothing of it may run under the next
  // lease. Unless the node has left, OnView follows with a new `self`, and
  // perhaps a new lineage whose numbers are lower.
  virtual void OnDropped() {}
};

}  // namespace troupe

#endif  // TROUPE_CLUSTER_LISTENER_H_
