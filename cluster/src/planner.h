// What the proposer wants the next view to be.
#ifndef TROUPE_CLUSTER_SRC_PLANNER_H_
#define TROUPE_CLUSTER_SRC_PLANNER_H_

#include <string>
#include <vector>

#include "cluster/src/context.h"
#include "cluster/src/grantor.h"

namespace troupe::membership {

struct Plan {
  struct Refusal {
    MemberId joiner;
    std::string reason;
  };

  v1::ViewChange change;
  // False if there is nothing to decide. An empty change is needed where it
  // frees a voter from one that was never chosen.
  bool needed = false;
  std::vector<Refusal> refusals;
};

// With `admit` false, joiners wait unless a view is needed anyway.
Plan PlanNextView(const Context& context, const Grantor& grantor, bool admit);

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_PLANNER_H_
