#include "node/src/journal/url.h"

#include "troupe/persistence/postgres.h"
#include "troupe/persistence/redis.h"
#include "troupe/persistence/sqlite.h"

namespace troupe::node {
namespace {

constexpr std::string_view kSqlite = "sqlite:";
constexpr char kHidden[] = "(hidden)";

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
  const size_t scheme = url.find("://");
  if (scheme == std::string::npos) return kHidden;
  const size_t start = scheme + 3;
  const size_t query = url.find('?', start);
  const size_t user = url.rfind('@');
  std::string shown = url.substr(0, start);
  if (user == std::string::npos) {
    shown += url.substr(start, query - start);
  } else if (user < query) {
    absl::StrAppend(&shown, kHidden, url.substr(user, query - user));
  } else {
    // Either mark may be a part of a password.
    return shown + kHidden;
  }
  return query == std::string::npos ? shown : shown + "?" + kHidden;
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
