#ifndef TROUPE_CLUSTER_SRC_ORDERS_H_
#define TROUPE_CLUSTER_SRC_ORDERS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cluster/src/context.h"
#include "cluster/src/links.h"

namespace troupe::membership {

Packet MakeOrder(Packet::Order::Kind kind, MemberId to);

// An operator's orders that members leave or go down, repeated until a view
// shows them obeyed. A member that is not there to obey is dropped as usual.
class Orders {
 public:
  Orders(Context& context, Links& links) : context_(context), links_(links) {}

  // Gives the order, LEAVE or DOWN, to all of `addresses` or to none. `cut_off`
  // says that no majority of the voters is in reach.
  absl::Status Add(Packet::Order::Kind kind,
                   const std::vector<std::string>& addresses, Instant deadline,
                   bool cut_off);
  // Whether an order to one of `addresses` has yet to be obeyed.
  bool Pending(const std::vector<std::string>& addresses) const;
  void OnView();
  // Another survivor is about to found the cluster anew.
  void OnRefounding(NodeId rival);

  // Returns true when this node is to found the cluster anew: it is cut off,
  // every silent node is said to be stopped, and their grants have run out.
  bool Advance(bool cut_off);

  // The command that lets a node that is cut off go on.
  std::string WayOn() const;

 private:
  struct Order {
    Packet::Order::Kind kind;
    Lineage lineage;
    MemberId target;  // With no incarnation if it is only a voter.
    std::string address;
    Instant deadline;
  };

  // The first silent node that is not ordered down, or empty.
  std::string Unaccounted(const std::vector<Order>& orders) const;

  Context& context_;
  Links& links_;
  std::vector<Order> orders_;
  Instant next_send_ = kLongAgo;
  Instant refound_at_ = kNever;
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_ORDERS_H_
