#include "node/src/text.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "troupe/core/internal/utf8.h"

namespace troupe::node {
namespace {

size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

constexpr std::pair<absl::string_view, int64_t> kSizeUnits[] = {
    {"TiB", int64_t{1} << 40},
    {"GiB", 1 << 30},
    {"MiB", 1 << 20},
    {"KiB", 1 << 10},
    {"TB", 1'000'000'000'000},
    {"GB", 1'000'000'000},
    {"MB", 1'000'000},
    {"kB", 1'000},
    {"B", 1}};

// Abseil's units stop at hours, so days are read as hours and scaled.
bool ParseWithDays(const std::string& text, absl::Duration& value) {
  const size_t unit = text.find('d');
  if (unit == text.npos) return absl::ParseDuration(text, &value);
  absl::Duration days;
  absl::Duration rest;
  if (text.find_first_not_of("0123456789.") != unit ||
      !absl::ParseDuration(text.substr(0, unit) + "h", &days) ||
      !absl::ParseDuration("0s" + text.substr(unit + 1), &rest)) {
    return false;
  }
  value = 24 * days + rest;
  return true;
}

std::optional<in_addr> AsIpv4(const std::string& host) {
  in_addr v4;
  if (inet_pton(AF_INET, host.c_str(), &v4) != 1) return std::nullopt;
  return v4;
}

std::optional<in6_addr> AsIpv6(const std::string& host) {
  in6_addr v6;
  if (inet_pton(AF_INET6, host.c_str(), &v6) != 1) return std::nullopt;
  return v6;
}

}  // namespace

bool IsUtf8(absl::string_view text) {
  return internal::IsUtf8({text.data(), text.size()});
}

std::string AsUtf8(const std::string& bytes) {
  return IsUtf8(bytes) ? bytes : Printable(bytes);
}

std::string WithoutCredentials(const std::string& url) {
  const size_t scheme = url.find("://");
  if (scheme == url.npos || url.starts_with("troupe://")) return url;
  const size_t start = scheme + 3;
  const size_t query = url.find('?', start);
  const size_t user = url.rfind('@');
  std::string shown = url.substr(0, start);
  if (user == url.npos || user < start) {
    shown += url.substr(start, query - start);
  } else if (user < query) {
    absl::StrAppend(&shown, kHidden, url.substr(user, query - user));
  } else {
    // Either mark may be a part of a password.
    return shown + kHidden;
  }
  return query == url.npos ? shown : shown + "?" + kHidden;
}

std::string Printable(absl::string_view text) {
  return internal::Printable({text.data(), text.size()});
}

std::string Quote(absl::string_view typed) {
  // A URL that is typed in the wrong place must not bring a password to a log.
  const std::string text = WithoutCredentials(std::string(typed));
  constexpr size_t kLongest = 120;
  return absl::StrCat("'", Printable(text.substr(0, kLongest)),
                      text.size() > kLongest ? "...'" : "'");
}

std::optional<std::string> Nearest(absl::string_view name,
                                   const std::vector<std::string>& candidates) {
  if (name.empty() || name.size() > 256) return std::nullopt;
  const std::string typed = absl::AsciiStrToLower(name);
  std::optional<std::string> nearest;
  // Three edits turn a short word into an unrelated one.
  const size_t most_edits = name.size() < 4 ? 1 : name.size() < 9 ? 2 : 3;
  size_t least = most_edits + 1;
  for (const std::string& candidate : candidates) {
    const std::string full = absl::AsciiStrToLower(candidate);
    // People leave a type's package out, or get only the package wrong.
    const auto last_part = [](absl::string_view text) {
      return text.substr(text.rfind('.') + 1);
    };
    size_t distance = EditDistance(typed, full);
    if (last_part(typed) == last_part(full)) distance = distance > 0 ? 1 : 0;
    distance = std::min(distance, EditDistance(typed, last_part(full)));
    if (distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string Suggest(absl::string_view name,
                    const std::vector<std::string>& candidates) {
  if (const auto nearest = Nearest(name, candidates)) {
    return absl::StrCat("did you mean ", Quote(*nearest), "?");
  }
  if (candidates.empty()) return "there are none";
  constexpr size_t kMostListed = 20;
  const size_t listed = std::min(candidates.size(), kMostListed);
  return absl::StrCat(
      "use one of: ",
      absl::StrJoin(candidates.begin(), candidates.begin() + listed, ", "),
      listed < candidates.size() ? ", ..." : "");
}

std::string Unknown(absl::string_view what, absl::string_view name,
                    const std::vector<std::string>& candidates) {
  return absl::StrCat("unknown ", what, " ", Quote(name), "; ",
                      Suggest(name, candidates));
}

absl::StatusOr<int64_t> ParseInteger(absl::string_view text) {
  // Programs write 5.0 for five. With more zeros it might be thousands.
  const absl::string_view digits = absl::StripSuffix(text, ".0");
  int64_t value;
  if (absl::SimpleAtoi(absl::StrReplaceAll(digits, {{"_", ""}}), &value)) {
    return value;
  }
  return Invalid(Quote(text), " is not a whole number that fits 64 bits");
}

absl::StatusOr<double> ParseNumber(absl::string_view text) {
  double value;
  if (absl::SimpleAtod(text, &value) && std::isfinite(value)) return value;
  return Invalid(Quote(text), " is not a number");
}

absl::StatusOr<bool> ParseBool(absl::string_view text) {
  const std::string word = absl::AsciiStrToLower(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return Invalid(Quote(text), " is neither true nor false");
}

absl::StatusOr<Duration> ParseDuration(absl::string_view text) {
  constexpr absl::Duration kLongest = absl::Hours(24 * 365 * 10);
  absl::Duration value;
  if (!ParseWithDays(absl::StrReplaceAll(text, {{" ", ""}}), value)) {
    return Invalid(Quote(text),
                   " is not a duration; write a number and one of the units "
                   "ns, us, ms, s, m, h and d, as in 250ms or 1m30s");
  }
  if (value < absl::ZeroDuration() || value > kLongest) {
    return Invalid(Quote(text), " is not between zero and ten years");
  }
  return absl::ToChronoNanoseconds(value);
}

absl::StatusOr<int64_t> ParseSize(absl::string_view text) {
  // Kubernetes writes 512Mi.
  const std::string full =
      absl::StrCat(text, absl::EndsWith(text, "i") ? "B" : "");
  absl::string_view number = full;
  int64_t scale = 1;
  for (const auto& [unit, bytes] : kSizeUnits) {
    if (!absl::EndsWithIgnoreCase(full, unit)) continue;
    number.remove_suffix(unit.size());
    scale = bytes;
    break;
  }
  const absl::StatusOr<double> count = ParseNumber(number);
  if (!count.ok() || *count < 0 || *count * scale > 0x1p53 ||
      (scale == 1 && *count != std::floor(*count))) {
    return Invalid(Quote(text),
                   " is not a size; write a number and one of the units B, "
                   "KiB, MiB, GiB, TiB, kB, MB, GB and TB, as in 16MiB");
  }
  return std::llround(*count * scale);
}

std::string FormatSize(int64_t bytes) {
  for (const auto& [unit, scale] : kSizeUnits) {
    if (bytes >= scale && bytes % scale == 0) {
      return absl::StrCat(bytes / scale, unit);
    }
  }
  return "0B";
}

absl::StatusOr<HostPort> ParseAddress(absl::string_view text) {
  if (absl::StrContains(text, "://"))
    return Invalid(Quote(text), " is a URL: write HOST:PORT");
  absl::StatusOr<HostPort> address = HostPort::Parse(std::string(text));
  if (!address.ok()) return address;
  if (address->port == 0)
    return Invalid(Quote(text), " needs a port other than 0");
  const std::string& host = address->host;
  if (host.find_first_not_of("0123456789.") == host.npos && !AsIpv4(host)) {
    return Invalid(Quote(text), " has no valid IPv4 address");
  }
  return address;
}

bool IsWildcard(const std::string& host) {
  const auto v6 = AsIpv6(host);
  return v6 ? IN6_IS_ADDR_UNSPECIFIED(&*v6) : host == "0.0.0.0";
}

}  // namespace troupe::node
