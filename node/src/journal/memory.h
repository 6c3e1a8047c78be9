// What a data directory remembers of the journal's store. Its file
// `journal-mark` holds the line "troupe journal VERSION IDENTITY COMMITS".
#ifndef TROUPE_NODE_SRC_JOURNAL_MEMORY_H_
#define TROUPE_NODE_SRC_JOURNAL_MEMORY_H_

#include <string>

#include "absl/status/statusor.h"
#include "troupe/persistence/store.h"

namespace troupe::node {

// An empty mark if it remembers none.
absl::StatusOr<StoreMark> LoadMark(const std::string& data_dir);
absl::Status SaveMark(const std::string& data_dir, const StoreMark& mark);

// Says whether there was one. It fails while a node runs there.
absl::StatusOr<bool> ForgetMark(const std::string& data_dir);

// What to tell an operator whose store is not the one that was remembered.
std::string HowToAccept(const std::string& data_dir);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_JOURNAL_MEMORY_H_
