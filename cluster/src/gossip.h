#ifndef TROUPE_CLUSTER_SRC_GOSSIP_H_
#define TROUPE_CLUSTER_SRC_GOSSIP_H_

#include <deque>
#include <optional>

#include "cluster/src/context.h"
#include "cluster/src/links.h"

namespace troupe::membership {

// Spreads decided views. Every packet names its sender's view, so whoever is
// ahead sees that and sends what the other lacks.
class Gossip {
 public:
  Gossip(Context& context, Links& links) : context_(context), links_(links) {}

  // Tells the sender of any packet what it is missing.
  void Inform(const Incoming& incoming);
  // The view that an update leads to, if this node is to adopt it.
  std::optional<View> Read(const Packet& packet);
  // The view that a change just chosen leads to.
  View Learn(const v1::ViewChange& change);
  // Sends the current view's change to everyone in it or in `previous`.
  void Announce(const View& previous);

  // Whether the sender's lineage is one that this node's has replaced.
  bool IsObsolete(const Packet& packet) const;
  // Whether this node, which holds a view, should give it up for the running
  // cluster of another lineage that the sender is in. `stranded` says that it
  // has long been without a lease.
  bool ShouldDefect(const Packet& packet, bool stranded) const;

 private:
  void Remember(const v1::ViewChange& change);
  Packet UpdateFrom(uint64_t number) const;

  Context& context_;
  Links& links_;
  std::deque<v1::ViewChange> changes_;  // The last leads to the current view.
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_GOSSIP_H_
