// Reading what people type, and wording what is wrong with it. Errors are
// InvalidArgument and quote the offending text.
#ifndef TROUPE_NODE_SRC_TEXT_H_
#define TROUPE_NODE_SRC_TEXT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "troupe/core/time.h"
#include "troupe/remote/address.h"
#include "troupe/remote/internal/hosts.h"

namespace troupe::node {

template <class... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

bool IsUtf8(absl::string_view text);

// Escapes control characters, no-break spaces and bytes that are not UTF-8, so
// that any text is one harmless line.
std::string Printable(absl::string_view text);

// `bytes` if they are UTF-8, and otherwise Printable.
std::string AsUtf8(const std::string& bytes);

// What is printed in place of a secret.
inline constexpr char kHidden[] = "(hidden)";
// Hides the user, password and query of a URL that is not an actor's. Any other
// text stays as it is.
std::string WithoutCredentials(const std::string& url);

// Printable, cut short if long, in single quotes. A URL's credentials and query
// are hidden.
std::string Quote(absl::string_view text);

// The candidate that `name` is most likely a misspelling of.
std::optional<std::string> Nearest(absl::string_view name,
                                   const std::vector<std::string>& candidates);

// "did you mean 'X'?" if a candidate is near, or else a list of them.
std::string Suggest(absl::string_view name,
                    const std::vector<std::string>& candidates);

// "unknown WHAT 'NAME'; " and a suggestion.
std::string Unknown(absl::string_view what, absl::string_view name,
                    const std::vector<std::string>& candidates);

// Always decimal: 010 is ten.
absl::StatusOr<int64_t> ParseInteger(absl::string_view text);
absl::StatusOr<double> ParseNumber(absl::string_view text);
absl::StatusOr<bool> ParseBool(absl::string_view text);
// As in "250ms" or "1m30s": finite, not negative, and with a unit unless zero.
absl::StatusOr<Duration> ParseDuration(absl::string_view text);
// As in "512", "64KiB" or "1.5GB".
absl::StatusOr<int64_t> ParseSize(absl::string_view text);
std::string FormatSize(int64_t bytes);

// An address with a real port. Resolves nothing.
absl::StatusOr<HostPort> ParseAddress(absl::string_view text);
using remote_internal::IsLoopback;
bool IsWildcard(const std::string& host);  // 0.0.0.0 or ::

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_TEXT_H_
