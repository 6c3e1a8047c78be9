// Real daemons for tests.
//
//   TestCluster cluster("entities: {counter: {type: troupe.demo.Counter}}");
//   ASSERT_TRUE(cluster.Start());
//   auto count = cluster[0].Ask<demo::Count>("/entity/counter/a", demo::Get());
//   cluster[1].Kill();
//   ASSERT_TRUE(cluster.AwaitWhole());
#ifndef TROUPE_TESTS_SYSTEM_HARNESS_DAEMON_H_
#define TROUPE_TESTS_SYSTEM_HARNESS_DAEMON_H_

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "node/src/cli/process.h"
#include "node/src/gateway/http.h"
#include "tests/system/harness/support.h"
#include "troupe/core/mutex.h"
#include "troupe/v1/gateway.pb.h"

namespace troupe::test {

// What a Daemon presents over HTTP, and demands unless it is on loopback.
inline constexpr char kToken[] = "the-token-of-the-tests";

// The path of the stock daemon.
std::string StockDaemon();

// Runs the stock daemon's command line.
Finished Troupe(std::vector<std::string> arguments);

struct DaemonOptions {
  std::string binary = StockDaemon();
  // Goes before the command, as in {"ip", "netns", "exec", "a"}. It must exec
  // the daemon, so that signals reach it.
  std::vector<std::string> prefix;
  // Any but loopback also sets node.insecure. The test must be able to dial it.
  std::string host = "127.0.0.1";
  int port = ReservePorts();
  int http_port = ReservePorts();
  // Unless empty, sets cluster.seeds.
  std::vector<std::string> seeds;
  // KEY=VALUE. They come last, so they can override anything.
  std::vector<std::string> overrides;
};

// One node, which keeps its data and log through restarts. If the test has
// failed, its end prints the log.
//
// Calls to the node are thread-safe. Starting and stopping it are not, and the
// process dies with the thread that started it.
class Daemon {
 public:
  explicit Daemon(std::string file, DaemonOptions options = {});
  ~Daemon();

  // Changes take effect at the next Start().
  DaemonOptions& options() { return options_; }
  std::string address() const;
  std::string http_address() const;
  std::string data_dir() const { return folder_.Path("data"); }
  std::string log_file() const { return folder_.Path("log"); }
  std::string Log() const { return ReadFile(log_file()); }

  // Returns at once.
  void Start();
  // Waits for /readyz. False if it times out or the process ends.
  [[nodiscard]] bool AwaitReady();
  bool Running() const;
  pid_t pid() const { return process_->pid(); }
  void Signal(int signal) { process_->Signal(signal); }
  // These give the exit code, or -1 if it still runs.
  int Wait(Duration timeout = kPatience);
  int Stop();  // By SIGTERM.
  int Kill();

  // Runs the binary with `--node address()` added, behind the prefix.
  Finished Command(const std::vector<std::string>& arguments) const;

  // On a kept-alive connection. An error means that no answer came.
  absl::StatusOr<node::HttpResponse> Http(const node::HttpRequest& request,
                                          Duration timeout = kPatience);

  // By HTTP. An error is the node's own, with its code and text, or else
  // Unavailable. Either way OutcomeOf tells whether the message was delivered.
  template <class Reply>
  absl::StatusOr<Reply> Ask(const std::string& target,
                            const google::protobuf::Message& message,
                            Duration timeout = kPatience,
                            const std::string& idempotency_key = "") {
    Reply reply;
    const absl::Status status =
        AskInto(target, message, timeout, idempotency_key, reply);
    if (!status.ok()) return status;
    return reply;
  }
  absl::Status Tell(const std::string& target,
                    const google::protobuf::Message& message);
  absl::StatusOr<v1::ListMembersResponse> Members();
  absl::StatusOr<v1::ListShardsResponse> Shards(const std::string& type);
  // The value of a series, named with its labels. NaN if there is none.
  double Metric(const std::string& series);

 private:
  absl::Status Call(const std::string& name,
                    const google::protobuf::Message& request,
                    google::protobuf::Message& response, Duration timeout);
  absl::Status AskInto(const std::string& target,
                       const google::protobuf::Message& message,
                       Duration timeout, const std::string& idempotency_key,
                       google::protobuf::Message& reply);

  const std::string file_;
  DaemonOptions options_;
  TempDir folder_;
  std::unique_ptr<node::Process> process_;

  struct Idle {
    std::unique_ptr<node::HttpClient> client;
    Instant since;
  };
  Mutex mutex_;
  std::string http_address_ ABSL_GUARDED_BY(mutex_);  // As of Start().
  int starts_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<Idle> idle_ ABSL_GUARDED_BY(mutex_);
};

// Daemons that share one file, of a cluster named "test".
class TestCluster {
 public:
  // `yaml` is the file but for `name`, the addresses and the seeds, which are
  // the first three nodes. Nothing starts yet.
  explicit TestCluster(const std::string& yaml, int nodes = 3,
                       const std::string& binary = StockDaemon());

  // One more node, not started, that is no seed unless there are under three.
  Daemon& Add();

  size_t size() const { return daemons_.size(); }
  Daemon& operator[](size_t index) { return daemons_[index]; }
  auto begin() { return daemons_.begin(); }
  auto end() { return daemons_.end(); }
  // Null if no node has that address.
  Daemon* Find(const std::string& address);
  // By the first running node's view. Null if it has none.
  Daemon* Oldest();

  // Gives every node KEY=VALUE from its next start.
  void Set(const std::string& assignment) {
    for (Daemon& daemon : daemons_)
      daemon.options().overrides.push_back(assignment);
  }
  // Sets each node's seeds from the addresses as they now are. Start() does.
  void SetSeeds();
  // Starts the nodes that do not run, then waits as AwaitWhole().
  [[nodiscard]] bool Start();
  // Waits until each running node lists just those that run, up and reachable.
  [[nodiscard]] bool AwaitWhole(Duration timeout = kPatience);

 private:
  const std::string binary_;
  const TempDir folder_;
  std::deque<Daemon> daemons_;
};

}  // namespace troupe::test

#endif  // TROUPE_TESTS_SYSTEM_HARNESS_DAEMON_H_
