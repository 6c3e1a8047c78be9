#ifndef TROUPE_CORE_INTERNAL_REPLACE_FILE_H_
#define TROUPE_CORE_INTERNAL_REPLACE_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace troupe {

// Writes a small file so that a reader, also after a power cut, finds the old
// content or the new, whole. It blocks until the new is on disk.
absl::Status ReplaceFile(const std::string& path, std::string_view content,
                         unsigned mode = 0644);

}  // namespace troupe

#endif  // TROUPE_CORE_INTERNAL_REPLACE_FILE_H_
