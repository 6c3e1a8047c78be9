#ifndef TROUPE_NODE_SRC_JOURNAL_URL_H_
#define TROUPE_NODE_SRC_JOURNAL_URL_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "node/src/config/schema.h"
#include "troupe/persistence/store.h"

namespace troupe::node {

// Neither connects, nor repeats the URL in an error.
absl::StatusOr<StoreConnector> StoreAt(const std::string& url);

// Empty unless it is a sqlite: URL.
std::optional<std::string> SqlitePath(const std::string& url);
// The URL of the default journal in `folder`.
std::string SqliteUrlIn(const std::string& folder);

// With its user, password and query hidden.
std::string Redacted(const std::string& url);

Binding JournalUrl(std::string* field);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_JOURNAL_URL_H_
