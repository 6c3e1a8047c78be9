#ifndef TROUPE_PERSISTENCE_SRC_COMMIT_H_
#define TROUPE_PERSISTENCE_SRC_COMMIT_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "persistence/src/link.h"
#include "troupe/persistence/store.h"

namespace troupe::persistence {

struct Committed {
  absl::Status store;  // Whether the store served the call.
  // For each write. OutcomeOf an error is kUnknown if it may have been applied.
  std::vector<absl::Status> writes;
};

// Stores writes to distinct streams. If the store's answer is lost, it sends
// them again, which applies none twice, and looks up whose events are there.
Committed Commit(Link& link, Standing& standing,
                 std::span<const StoreWrite> writes);

}  // namespace troupe::persistence

#endif  // TROUPE_PERSISTENCE_SRC_COMMIT_H_
