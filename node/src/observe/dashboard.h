#ifndef TROUPE_NODE_SRC_OBSERVE_DASHBOARD_H_
#define TROUPE_NODE_SRC_OBSERVE_DASHBOARD_H_

#include <span>
#include <string_view>

#include "node/src/gateway/extensions.h"

namespace troupe::node {

struct DashboardFile {
  std::string_view name;
  std::string_view text;
};

// Those in node/dashboard/. The build defines this.
std::span<const DashboardFile> DashboardFiles();

// Serves index.html at /, and the others under /dashboard/.
void AddDashboard(Extensions& extensions);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_OBSERVE_DASHBOARD_H_
