// Text inside actor paths.
#ifndef TROUPE_CORE_PATH_H_
#define TROUPE_CORE_PATH_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace troupe {

// A name is 1 to 4096 ASCII letters, digits, %XX escapes and -_.*$+:@&=,!~';
// characters. It does not start with `$`, and is not "." or "..".
absl::Status CheckActorName(std::string_view name);

// Makes a valid name of any text of up to 1365 bytes that is not empty.
std::string PercentEncode(std::string_view text);

// Fails on a `%` without two hex digits.
absl::StatusOr<std::string> PercentDecode(std::string_view text);

}  // namespace troupe

#endif  // TROUPE_CORE_PATH_H_
