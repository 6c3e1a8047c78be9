// Whether a cluster has formed, for `troupe wait` and `troupe up`.
#ifndef TROUPE_NODE_SRC_CLI_WAIT_H_
#define TROUPE_NODE_SRC_CLI_WAIT_H_

#include <chrono>
#include <cstdint>

#include "absl/status/statusor.h"
#include "node/src/cli/client.h"

namespace troupe::node {

// The pause between two looks at a node.
inline constexpr Duration kLookAgain = std::chrono::milliseconds(20);

// How many members the node sees as up. Gives Unavailable, with the reason,
// while it is not serving itself, or too few of them vote to survive the
// crashes that a cluster of their number should.
absl::StatusOr<int64_t> MembersUp(Client& client);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_WAIT_H_
