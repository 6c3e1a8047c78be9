#include "node/src/journal/url.h"

#include "absl/strings/match.h"
#include "troupe/persistence/postgres.h"
#include "troupe/persistence/redis.h"
#include "troupe/persistence/sqlite.h"

namespace troupe::node {
namespace {

constexpr std::string_view kSqlite = "sqlite:";

}  // namespace

std::optional<std::string> SqlitePath(const std::string& url) {
  if (!url.starts_with(kSqlite)) return std::nullopt;
  // As in sqlite:///var/journal.db.
  const bool slashes = url.substr(kSqlite.size()).starts_with("//");
  return url.substr(kSqlite.size() + (slashes ? 2 : 0));
}

std::string SqliteUrlIn(const std::string& folder) {
  return std::string(kSqlite) + folder + "/journal.db";
}

absl::StatusOr<StoreConnector> StoreAt(const std::string& url) {
  if (const std::optional<std::string> path = SqlitePath(url)) {
    if (path->empty() || path->ends_with('/') || path->ends_with(":memory:")) {
      return Invalid("must name a file, as in sqlite:data/journal.db");
    }
    return SqliteStore(*path);
  }
  if (url.starts_with("redis")) return RedisStore(url);
  if (url.starts_with("postgres")) return PostgresStore(url);
  return Invalid("must start with sqlite:, redis:// or postgresql://");
}

std::string Redacted(const std::string& url) {
  if (SqlitePath(url)) return url;
  return absl::StrContains(url, "://") ? WithoutCredentials(url) : kHidden;
}

Binding JournalUrl(std::string* field) {
  Binding binding =
      Text(field, [](const std::string& url) { return StoreAt(url).status(); });
  binding.read = [field, read = binding.read](const Yaml& yaml) -> Verdict {
    if (Verdict wrong = read(yaml)) return wrong;
    std::optional<std::string> path = SqlitePath(*field);
    if (!path || path->empty()) return {};
    Yaml bare = yaml;
    bare.text = *path;
    if (Verdict wrong = Path(&*path).read(bare)) return wrong;
    *field = std::string(kSqlite) + *path;
    return {};
  };
  binding.print = [field] {
    if (field->empty()) return Yaml();
    return Yaml{.kind = Yaml::Kind::kScalar,
                .text = Redacted(*field),
                .secret = *field};
  };
  return binding;
}

}  // namespace troupe::node
