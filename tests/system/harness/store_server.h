#ifndef TROUPE_TESTS_SYSTEM_HARNESS_STORE_SERVER_H_
#define TROUPE_TESTS_SYSTEM_HARNESS_STORE_SERVER_H_

// Real journal stores for tests, each on a free port and in a folder of its
// own.
//
//   const auto server = StoreServer::Started(StoreKind::kRedis);
//   TestCluster cluster("journal: {url: '" + server->url() + "'}");

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "tests/system/harness/support.h"
#include "troupe/persistence/store.h"

namespace troupe::test {

enum class StoreKind { kSqlite, kRedis, kPostgres };

inline constexpr StoreKind kStoreKinds[] = {
    StoreKind::kSqlite, StoreKind::kRedis, StoreKind::kPostgres};

// "Sqlite", "Redis" or "Postgres".
std::ostream& operator<<(std::ostream& out, StoreKind kind);

struct StoreServerOptions {
  // Where its own folder goes. By default, among the temporary files.
  std::string parent;
  // Unless empty, the server demands it, and url() holds it.
  std::string password;
  // NAME=VALUE, over settings that are safe for a journal.
  std::vector<std::string> settings;
};

// A step that fails aborts the test with the server's log. Not thread-safe, and
// the process dies with the thread that started it.
class StoreServer {
 public:
  static std::unique_ptr<StoreServer> Started(StoreKind kind,
                                              StoreServerOptions options = {});
  virtual ~StoreServer() = default;

  // Changes of `settings` take effect at the next Start().
  StoreServerOptions& options() { return options_; }
  virtual std::string url() const = 0;
  virtual StoreConnector Connector() const = 0;

  // Unless it runs, starts it. Waits until it answers.
  virtual void Start() = 0;
  // SIGKILL to each of its processes. SQLite has none, so its file is locked
  // against writers until Start().
  virtual void Kill() = 0;
  // To each of its processes.
  virtual void Signal(int /*signal*/) {}

  // Runs SQL, or a Redis command with spaces between its words, through the
  // store's own command line. Gives what that printed.
  virtual std::string Execute(const std::string& command) = 0;
  // Removes all that it holds.
  virtual void Flush() = 0;
  // These take the steps of docs/journal.md. Restore replaces all it holds.
  virtual void Backup(const std::string& file) = 0;
  virtual void Restore(const std::string& file) = 0;

 protected:
  explicit StoreServer(StoreServerOptions options)
      : options_(std::move(options)), folder_(options_.parent) {}

  StoreServerOptions options_;
  const TempDir folder_;
};

}  // namespace troupe::test

#endif  // TROUPE_TESTS_SYSTEM_HARNESS_STORE_SERVER_H_
