#ifndef TROUPE_TESTKIT_CLUSTER_SRC_WHOLENESS_H_
#define TROUPE_TESTKIT_CLUSTER_SRC_WHOLENESS_H_

#include <string>
#include <vector>

#include "troupe/testkit/test_node.h"

namespace troupe::testkit {

// One reason why `nodes` are not a whole cluster now, or empty if they are.
std::string WhyNotWhole(const std::vector<TestNode*>& nodes);

// Null if the node does not declare the type.
const EntityOptions* FindType(const TestNode& node, std::string_view type);

}  // namespace troupe::testkit

#endif  // TROUPE_TESTKIT_CLUSTER_SRC_WHOLENESS_H_
