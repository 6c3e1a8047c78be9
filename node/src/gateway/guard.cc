#include "node/src/gateway/guard.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "troupe/core/internal/utf8.h"
#include "troupe/remote/internal/renewed.h"

namespace troupe::node {
namespace {

constexpr size_t kShortestToken = 16;
constexpr size_t kLongestToken = 4096;

const std::string* Header(const HttpRequest& request, const char* name) {
  const auto found = request.headers.find(name);
  return found == request.headers.end() ? nullptr : &found->second;
}

// A browser names the page behind a request in Origin. It leaves that out when
// a page embeds a URL, but then says in Sec-Fetch-Site whose page it is.
absl::Status CheckPage(const HttpRequest& request) {
  const std::string* host = Header(request, "host");
  if (const std::string* origin = Header(request, "origin")) {
    // Either scheme, since a proxy may have ended TLS.
    if (host && (*origin == "http://" + *host || *origin == "https://" + *host))
      return {};
    return absl::PermissionDeniedError(absl::StrCat(
        "a web page from ", Quote(*origin), " may not call this node"));
  }
  const std::string* site = Header(request, "sec-fetch-site");
  if (!site || *site == "same-origin" || *site == "none") return {};
  const std::string* use = Header(request, "sec-fetch-dest");
  const bool link_to_dashboard =
      PathOf(request) == "/" && use && *use == "document";
  return link_to_dashboard ? absl::OkStatus()
                           : absl::PermissionDeniedError(
                                 "another site's page may not call this node");
}

// A page whose own name was made to resolve to loopback is of the same origin,
// but gives itself away in Host.
absl::Status CheckHost(const HttpRequest& request) {
  const std::string* host = Header(request, "host");
  if (!host) return {};
  absl::StatusOr<HostPort> named = ParseAddress(*host);
  if (!named.ok()) named = ParseAddress(*host + ":80");
  if (named.ok() && IsLoopback(named->host)) return {};
  return absl::PermissionDeniedError(
      absl::StrCat("the Host header says ", Quote(*host),
                   ", but this node answers only to loopback names"));
}

// The dashboard's files are the same on every node, and the page asks for the
// token.
bool IsOpen(const HttpRequest& request) {
  const absl::string_view path = PathOf(request);
  return (request.method == "GET" || request.method == "HEAD") &&
         (IsProbe(request) || path == "/" ||
          absl::StartsWith(path, "/dashboard/"));
}

absl::Status CheckBearer(const HttpRequest& request, const std::string& token) {
  constexpr absl::string_view kScheme = "Bearer ";
  const std::string* header = Header(request, "authorization");
  if (!header || !absl::StartsWithIgnoreCase(*header, kScheme)) {
    return absl::UnauthenticatedError(
        "this node needs its token, as in 'Authorization: Bearer TOKEN'");
  }
  const absl::string_view given = absl::StripAsciiWhitespace(
      absl::string_view(*header).substr(kScheme.size()));
  return given.size() == token.size() &&
                 CRYPTO_memcmp(given.data(), token.data(), token.size()) == 0
             ? absl::OkStatus()
             : absl::UnauthenticatedError("that is not this node's token");
}

}  // namespace

absl::Status CheckToken(const std::string& token) {
  if (token.size() >= kShortestToken && token.size() <= kLongestToken &&
      std::ranges::all_of(token, absl::ascii_isgraph)) {
    return {};
  }
  return Invalid("a token is ", kShortestToken, " to ", kLongestToken,
                 " ASCII characters with no spaces; `troupe certs` makes one");
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadCredentialFile(path);
  if (!text.ok()) return text;
  std::string token(absl::StripAsciiWhitespace(
      internal::WithoutByteOrderMark(absl::string_view(*text))));
  if (const absl::Status fit = CheckToken(token); !fit.ok())
    return Invalid(path, ": ", fit.message());
  return token;
}

absl::Status Admit(const HttpRequest& request, const std::string& token) {
  if (absl::Status page = CheckPage(request); !page.ok()) return page;
  if (token.empty()) return CheckHost(request);
  return IsOpen(request) ? absl::OkStatus() : CheckBearer(request, token);
}

}  // namespace troupe::node
