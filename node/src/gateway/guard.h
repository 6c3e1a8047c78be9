#ifndef TROUPE_NODE_SRC_GATEWAY_GUARD_H_
#define TROUPE_NODE_SRC_GATEWAY_GUARD_H_

// Who may call a node over HTTP.
#include <string>

#include "absl/status/statusor.h"
#include "node/src/gateway/http.h"

namespace troupe::node {

// Whether it is long enough and can travel in a header. Errors never quote it.
absl::Status CheckToken(const std::string& token);

// A file's token, with no white space around it.
absl::StatusOr<std::string> ReadToken(const std::string& path);

// For HttpOptions::admit. Only a server on loopback may have an empty `token`.
absl::Status Admit(const HttpRequest& request, const std::string& token);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_GUARD_H_
