#include "troupe/remote/address.h"

#include <arpa/inet.h>

#include <charconv>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "troupe/remote/internal/hosts.h"

namespace troupe {
namespace {

constexpr int kHighestPort = 65535;
constexpr std::string_view kScheme = "troupe://";

absl::Status Invalid(std::string_view text, const char* why) {
  return absl::InvalidArgumentError(absl::StrCat(
      "'", absl::CHexEscape(std::string(text.substr(0, 300))), "' ", why));
}

}  // namespace

absl::StatusOr<HostPort> HostPort::Parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == text.npos || text.ends_with(']'))
    return Invalid(text, "has no port: write HOST:PORT");
  HostPort parsed;
  const char* const end = text.data() + text.size();
  const auto [stop, error] =
      std::from_chars(text.data() + colon + 1, end, parsed.port);
  if (error != std::errc() || stop != end || parsed.port < 0 ||
      parsed.port > kHighestPort) {
    return Invalid(text, "needs a port from 0 to 65535");
  }
  const std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    parsed.host = host.substr(1, host.size() - 2);
    in6_addr bytes;
    if (inet_pton(AF_INET6, parsed.host.c_str(), &bytes) != 1)
      return Invalid(text, "has no IPv6 address in its brackets");
  } else if (remote_internal::IsHostName(host)) {
    parsed.host = host;
  } else {
    return Invalid(text, host.find(':') != host.npos
                             ? "needs brackets around its IPv6 address"
                             : "has no valid host");
  }
  return parsed;
}

std::string HostPort::ToString() const {
  return host.find(':') == host.npos ? absl::StrCat(host, ":", port)
                                     : absl::StrCat("[", host, "]:", port);
}

absl::StatusOr<ActorUri> ActorUri::Parse(std::string_view text) {
  const size_t slash = text.find('/', kScheme.size());
  const size_t at = text.substr(0, slash).rfind('@');
  if (!text.starts_with(kScheme) || slash == text.npos || at == text.npos) {
    return Invalid(text, "is not of the form troupe://NAME@HOST:PORT/PATH");
  }
  const absl::StatusOr<HostPort> address =
      HostPort::Parse(text.substr(at + 1, slash - at - 1));
  if (!address.ok()) return address.status();
  return ActorUri{std::string(text.substr(kScheme.size(), at - kScheme.size())),
                  address->ToString(), std::string(text.substr(slash))};
}

}  // namespace troupe
