#include "troupe/persistence/store.h"

#include "absl/strings/str_cat.h"
#include "troupe/core/internal/random.h"

namespace troupe {

absl::Status CheckMark(const StoreMark& seen, const StoreMark& now) {
  if (seen.identity.empty()) return absl::OkStatus();
  if (now.identity != seen.identity) {
    return absl::DataLossError(absl::StrCat(
        "the journal's store was wiped, or is another one: its identity is ",
        now.identity.empty() ? "missing" : now.identity, ", and was ",
        seen.identity));
  }
  if (now.commits < seen.commits) {
    return absl::DataLossError(
        absl::StrCat("the journal's store has gone backwards: it is at commit ",
                     now.commits, ", and had reached ", seen.commits));
  }
  return absl::OkStatus();
}

std::string NewStoreIdentity() {
  return absl::StrCat(absl::Hex(RandomId(), absl::kZeroPad16),
                      absl::Hex(RandomId(), absl::kZeroPad16));
}

}  // namespace troupe
