#include "troupe/persistence/store.h"

#include <random>

#include "absl/strings/str_cat.h"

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
  std::random_device random;
  std::string identity;
  for (int i = 0; i < 4; ++i) {
    absl::StrAppend(&identity, absl::Hex(random(), absl::kZeroPad8));
  }
  return identity;
}

}  // namespace troupe
