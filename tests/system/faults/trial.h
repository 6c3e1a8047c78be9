#ifndef TROUPE_TESTS_SYSTEM_FAULTS_TRIAL_H_
#define TROUPE_TESTS_SYSTEM_FAULTS_TRIAL_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tests/system/faults/trace.h"
#include "tests/system/harness/daemon.h"

namespace troupe::test {

// Daemons with default settings, each of which sends numbered messages to all
// ledgers for as long as it runs, and the trace of what became of them.
//
// The methods that wait say what they waited for in vain.
class Trial {
 public:
  // Each node sends up to 2,400 or 19,200 messages a second.
  enum class Load { kOff = 0, kLight = 4, kHeavy = 32 };

  // Nothing starts yet. `yaml` adds to the file.
  explicit Trial(int nodes = 3, Load load = Load::kLight,
                 const std::string& yaml = "");

  TestCluster& cluster() { return cluster_; }
  Daemon& operator[](size_t index) { return cluster_[index]; }
  std::vector<Daemon*> Running();
  // Oldest first, as the first running node sees them.
  std::vector<Daemon*> ByAge();
  const std::vector<Event>& events() { return trace_.Read(); }

  // Sets the address that peers know a node by, from its next start.
  void Advertise(Daemon& daemon, const std::string& address);

  // Starts the first `nodes` nodes, or all, unless they run. Then it settles.
  absl::Status Start(size_t nodes = -1);

  // Waits until the running nodes are one cluster with evenly spread shards,
  // and then until each has had an answer from every ledger.
  absl::Status Settle();
  // Its first step alone.
  absl::Status AwaitWhole();
  // Its first two.
  absl::Status AwaitBalance();
  // Its last step, for some nodes. The asks must be sent after this call.
  absl::Status AwaitAnswers(const std::vector<Daemon*>& askers);
  // Waits until `observer` lists `count` members.
  absl::Status AwaitMembers(Daemon& observer, int count);

  // From now until Recover(), that node's messages and state may be lost.
  void Doom(const Daemon& victim);
  // These doom it first.
  void Kill(Daemon& victim);
  void Pause(Daemon& victim);
  void Resume(Daemon& victim);
  // Settles. From then on nothing may be lost.
  absl::Status Recover();

  // SIGTERM to all of them at once. Each must exit with 0.
  absl::Status Stop(const std::vector<Daemon*>& daemons);
  // Stops all. Until Recover(), state may be lost and messages refused.
  absl::Status StopAll();

  // Occupies all workers with handlers that take `handler` each, and fills the
  // links. Gives the bytes that the node which sent least got out.
  absl::StatusOr<uint64_t> Saturate(std::chrono::seconds duration,
                                    std::chrono::milliseconds handler);
  // How often a node has seen a member become unreachable or be removed.
  int Suspicions();

  // Ends the load, and gives the checkers' verdict.
  absl::Status Finish();

 private:
  std::string NameOf(const Daemon& daemon) const;
  bool SeesAll(Daemon& daemon);

  const Load load_;
  const TempDir folder_;
  Trace trace_;
  TestCluster cluster_;
  std::map<const Daemon*, std::string> advertised_;
};

}  // namespace troupe::test

#endif  // TROUPE_TESTS_SYSTEM_FAULTS_TRIAL_H_
