#include "tests/system/harness/store_server.h"

#include <pwd.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "node/src/cli/process.h"
#include "persistence/sqlite/src/database.h"
#include "troupe/core/check.h"
#include "troupe/persistence/postgres.h"
#include "troupe/persistence/redis.h"
#include "troupe/persistence/sqlite.h"

namespace troupe::test {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string OutputOf(const Words& command) {
  const Finished finished = RunProgram(command);
  if (finished.code != 0) {
    std::cerr << command[0] << " ended with " << finished.code << ": "
              << finished.out << finished.err;
  }
  TROUPE_CHECK(finished.code == 0);
  return std::string(absl::StripAsciiWhitespace(finished.out));
}

std::string EscapeAll(const std::string& text) {
  std::string escaped;
  for (const unsigned char c : text) {
    absl::StrAppend(&escaped, "%", absl::Hex(c, absl::kZeroPad2));
  }
  return escaped;
}

class Sqlite : public StoreServer {
 public:
  explicit Sqlite(StoreServerOptions options)
      : StoreServer(std::move(options)) {}

  std::string url() const override { return "sqlite:" + file_; }
  StoreConnector Connector() const override { return SqliteStore(file_); }

  void Start() override { lock_holder_.reset(); }

  void Kill() override {
    lock_holder_.emplace(file_, /*uri=*/false);
    lock_holder_->Execute("PRAGMA busy_timeout = 60000; BEGIN IMMEDIATE");
  }

  std::string Execute(const std::string& command) override {
    return OutputOf({"sqlite3", "-cmd", ".timeout 30000", file_, command});
  }

  void Flush() override {
    for (const char* suffix : {"", "-wal", "-shm"}) fs::remove(file_ + suffix);
  }

  void Backup(const std::string& file) override {
    Execute("VACUUM INTO '" + file + "'");
  }

  void Restore(const std::string& file) override {
    Flush();
    fs::copy_file(file, file_);
  }

 private:
  const std::string file_ = folder_.Path("journal.db");
  std::optional<sqlite::Database> lock_holder_;
};

// A store that is a process.
class Served : public StoreServer {
 public:
  // PostgreSQL frees its shared memory on SIGQUIT, and Redis just ends.
  Served(StoreServerOptions options, int end_signal)
      : StoreServer(std::move(options)), end_signal_(end_signal) {}

  ~Served() override {
    if (!Running()) return;
    Served::Signal(SIGCONT);
    process_->Signal(end_signal_);
    process_->Wait(kPatience);
  }

  // A server refuses to start while processes of a killed one linger.
  void Start() override {
    const bool answers = Eventually([this] {
      if (!Running()) Launch();
      return Answers();
    });
    if (!answers) std::cerr << ReadFile(logs_.Path("log"));
    TROUPE_CHECK(answers);
  }

  void Kill() override {
    Signal(SIGKILL);
    process_->Wait(kPatience);
  }

  void Signal(int signal) override {
    if (!Running()) return;
    // Stopped, it neither starts a child nor reaps one and frees its id.
    process_->Signal(SIGSTOP);
    const pid_t pid = process_->pid();
    const std::string children =
        ReadFile(absl::StrCat("/proc/", pid, "/task/", pid, "/children"));
    for (const auto word : absl::StrSplit(children, ' ')) {
      if (pid_t child; absl::SimpleAtoi(word, &child)) kill(child, signal);
    }
    process_->Signal(signal);
    if (signal != SIGSTOP) process_->Signal(SIGCONT);
  }

 protected:
  virtual Words Command() const = 0;
  virtual bool Answers() const = 0;

  const std::string port_ = std::to_string(ReservePorts());

 private:
  bool Running() const { return process_ && !process_->Wait({}); }

  void Launch() {
    process_ = node::Process::Start({.command = Command(),
                                     .stdout_file = logs_.Path("log"),
                                     .stderr_file = logs_.Path("log"),
                                     .orphan_signal = end_signal_})
                   .value();
  }

  const int end_signal_;
  const TempDir logs_;  // Apart from the data, whose disk may be full.
  std::unique_ptr<node::Process> process_;
};

class Redis : public Served {
 public:
  explicit Redis(StoreServerOptions options)
      : Served(std::move(options), SIGKILL) {}

  std::string url() const override {
    const std::string& password = options_.password;
    return absl::StrCat("redis://",
                        password.empty() ? "" : ":" + EscapeAll(password) + "@",
                        "127.0.0.1:", port_);
  }

  StoreConnector Connector() const override { return *RedisStore(url()); }

  std::string Execute(const std::string& command) override {
    return OutputOf(Client() + Words(absl::StrSplit(command, ' ')));
  }

  void Flush() override { Execute("FLUSHALL"); }

  void Backup(const std::string& file) override {
    OutputOf(Client() + Words{"--rdb", file});
  }

  void Restore(const std::string& file) override {
    Kill();
    fs::remove_all(folder_.Path("appendonlydir"));
    fs::copy_file(file, folder_.Path("appendonly.aof"));
    Start();
  }

 private:
  Words Client() const {
    const Words client = {"redis-cli", "-h", "127.0.0.1", "-p", port_};
    if (options_.password.empty()) return client;
    return client + Words{"--no-auth-warning", "-a", options_.password};
  }

  Words Command() const override {
    Words command = {"redis-server"};
    const Words safe = {"bind=127.0.0.1",
                        "port=" + port_,
                        "dir=" + folder_.Path(""),
                        "requirepass=" + options_.password,
                        "appendonly=yes",
                        "appendfsync=always",
                        "save=",
                        "repl-diskless-sync-delay=0"};
    for (const std::string& setting : safe + options_.settings) {
      const size_t equals = setting.find('=');
      command.push_back("--" + setting.substr(0, equals));
      command.push_back(setting.substr(equals + 1));
    }
    return command;
  }

  bool Answers() const override {
    return RunProgram(Client() + Words{"PING"}).out == "PONG\n";
  }
};

class Postgres : public Served {
 public:
  explicit Postgres(StoreServerOptions options)
      : Served(std::move(options), SIGQUIT) {
    const bool open = options_.password.empty();
    const std::string password =
        folder_.Write("password", open ? "unused" : options_.password);
    if (geteuid() == 0) {
      const passwd& user = *getpwnam("nobody");
      for (const std::string& path : {folder_.Path(""), password}) {
        TROUPE_CHECK(chown(path.c_str(), user.pw_uid, user.pw_gid) == 0);
      }
      // The server refuses to run as root. A change of user clears the signal
      // that an orphan gets.
      unprivileged_ = {"setpriv", absl::StrCat("--reuid=", user.pw_uid),
                       absl::StrCat("--regid=", user.pw_gid), "--clear-groups",
                       "--pdeathsig=keep"};
    }
    OutputOf(unprivileged_ +
             Words{Tool("initdb"), "--pgdata", folder_.Path("data"),
                   "--username=troupe", "--pwfile", password, "--auth",
                   open ? "trust" : "scram-sha-256", "--no-sync", "--no-locale",
                   "--encoding=UTF8"});
  }

  std::string url() const override {
    const std::string& password = options_.password;
    return absl::StrCat("postgresql://troupe",
                        password.empty() ? "" : ":" + EscapeAll(password),
                        "@127.0.0.1:", port_, "/postgres");
  }

  StoreConnector Connector() const override { return *PostgresStore(url()); }

  std::string Execute(const std::string& command) override {
    return OutputOf({Tool("psql"), "--no-psqlrc", "--tuples-only", "--no-align",
                     "--command", command, url()});
  }

  void Flush() override { Execute("DROP SCHEMA IF EXISTS troupe CASCADE"); }

  void Backup(const std::string& file) override {
    OutputOf({Tool("pg_dump"), "--format=custom", "--schema=troupe", "--file",
              file, url()});
  }

  void Restore(const std::string& file) override {
    OutputOf({Tool("pg_restore"), "--clean", "--if-exists",
              "--single-transaction", "--dbname", url(), file});
  }

 private:
  // Debian keeps the server's programs out of PATH.
  static std::string Tool(const std::string& name) {
    static const std::string folder = OutputOf({"pg_config", "--bindir"});
    return folder + "/" + name;
  }

  Words Command() const override {
    Words command =
        unprivileged_ + Words{Tool("postgres"), "-D", folder_.Path("data")};
    const Words own = {
        "listen_addresses=127.0.0.1", "port=" + port_,
        "unix_socket_directories=", "dynamic_shared_memory_type=mmap"};
    for (const std::string& setting : own + options_.settings) {
      command.insert(command.end(), {"-c", setting});
    }
    return command;
  }

  bool Answers() const override {
    return RunProgram({Tool("pg_isready"), "--dbname", url()}).code == 0;
  }

  Words unprivileged_;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, StoreKind kind) {
  constexpr const char* kNames[] = {"Sqlite", "Redis", "Postgres"};
  return out << kNames[static_cast<int>(kind)];
}

std::unique_ptr<StoreServer> StoreServer::Started(StoreKind kind,
                                                  StoreServerOptions options) {
  std::unique_ptr<StoreServer> server;
  switch (kind) {
    case StoreKind::kSqlite:
      server = std::make_unique<Sqlite>(std::move(options));
      break;
    case StoreKind::kRedis:
      server = std::make_unique<Redis>(std::move(options));
      break;
    case StoreKind::kPostgres:
      server = std::make_unique<Postgres>(std::move(options));
      break;
  }
  server->Start();
  return server;
}

}  // namespace troupe::test
