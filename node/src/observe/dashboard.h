#ifndef TROUPE_NODE_SRC_OBSERVE_DASHBOARD_H_
#define TROUPE_NODE_SRC_OBSERVE_DASHBOARD_H_

#include "node/src/gateway/extensions.h"

namespace troupe::node {

// Serves index.html at /, and the others under /dashboard/.
void AddDashboard(Extensions& extensions);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_OBSERVE_DASHBOARD_H_
