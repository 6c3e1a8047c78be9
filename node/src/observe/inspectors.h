#ifndef TROUPE_NODE_SRC_OBSERVE_INSPECTORS_H_
#define TROUPE_NODE_SRC_OBSERVE_INSPECTORS_H_

#include <cstddef>
#include <string>

#include "absl/status/status.h"
#include "troupe/core/system.h"

namespace troupe::node {

// Answers GetStatsRequest and ListDeadLettersRequest, for its own node alone.
inline constexpr char kInspector[] = "inspector";
// Answers ListActorsRequest. It is apart because that can take long.
inline constexpr char kSurveyor[] = "surveyor";

inline constexpr size_t kDeadLettersKept = 100;

// Starts the two under /system. They take requests with every limit filled in.
absl::Status SpawnInspectors(ActorSystem& system, const std::string& address);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_OBSERVE_INSPECTORS_H_
