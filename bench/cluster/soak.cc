#include "bench/cluster/soak.h"

#include <array>
#include <random>
#include <thread>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "bench/cluster/report.h"
#include "bench/cluster/visitors.h"
#include "tests/common/environment.h"
#include "tests/common/usage.h"
#include "tests/system/faults/checkers.h"
#include "tests/system/faults/trial.h"
#include "tests/system/persistence/depositors.h"

namespace troupe::test {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr int kNodes = 3;
constexpr milliseconds kSampleInterval(250);

// A client's rest is as often longer than an account's stay as shorter.
constexpr milliseconds kLongestDepositorRest(400);
constexpr const char* kSettings[] = {
    "entities.account={type: troupe.demo.Account, passivate_after: 200ms}",
    "entities.guest={type: troupe.demo.Counter, passivate_after: 1s}",
    "actors.load.settings.tick_ms=40",
};

struct Gauge {
  const char* name;
  int64_t (*read)(pid_t);
  double unit;
  double most_growth;  // In units.
};
constexpr Gauge kGauges[] = {
    {"MiB resident", ResidentBytes, kMebibyte, 4},
    // gRPC starts a few executor and timer threads only once it needs them.
    {"threads", Threads, 1, 4},
    // Each depositor may have a connection open, or share another's.
    {"descriptors", Descriptors, 1, Bank::kShards},
};

class Soaker {
 public:
  explicit Soaker(seconds length) : length_(length) {
    TestCluster& cluster = trial_.cluster();
    for (const char* setting : kSettings) cluster.Set(setting);
    cluster.Set("journal.url=" + store_->url());
    cluster.Set(absl::StrCat("actors.load.settings.most_seconds=",
                             (length + 10 * kPatience) / seconds(1)));
  }

  void Run() {
    Check(trial_.Start());
    Depositors depositors(*store_, "account", trial_.Running(),
                          kDefaultAskTimeout, kLongestDepositorRest);
    Visitors visitors(trial_.cluster());
    const Instant end = BootTime() + length_;
    for (Rest(); BootTime() < end; Rest()) {
      Disturb(visitors);
      if (!depositors.AwaitProgress())
        Check(absl::InternalError("deposits are no longer acknowledged"));
      Check(visitors.verdict());
    }
    visitors.Stop();

    absl::Status verdict = visitors.verdict();
    verdict.Update(depositors.Audit(trial_[0]));
    verdict.Update(trial_.Finish());
    Report(absl::StrFormat("%d s of soak, seed %d", length_.count(), seed_),
           absl::StrFormat(
               "%d kills, %d restarts and %d pauses; %d numbered messages, %d "
               "audited deposits, %d HTTP and %d gRPC connections",
               kills_, restarts_, pauses_,
               std::ranges::count(trial_.events(), Event::Kind::kHandled,
                                  &Event::kind),
               depositors.acknowledged(), visitors.http_visits(),
               visitors.grpc_visits()));
    verdict.Update(JudgeSamples());
    Check(verdict);
    Report("verdict", "all is level, and the checkers found nothing");
  }

 private:
  void Check(const absl::Status& status) {
    if (status.ok()) return;
    for (const Daemon& daemon : trial_.cluster())
      Report("the log of " + daemon.address(), daemon.log_file());
    Report("the last fault", last_fault_);
    Must(status);
  }

  // Samples the nodes, which are all up.
  void Rest() {
    const int rounds = 1 + random_() % (longest_rest_ / kSampleInterval + 1);
    for (int round = 0; round < rounds; ++round) {
      std::this_thread::sleep_for(kSampleInterval);
      if (trial_.Running().size() < kNodes)
        Check(absl::InternalError("a node has exited by itself"));
      for (int node = 0; node < kNodes; ++node) {
        for (size_t i = 0; i < std::size(kGauges); ++i) {
          samples_[node][i].push_back(kGauges[i].read(trial_[node].pid()) /
                                      kGauges[i].unit);
        }
      }
    }
  }

  // One fault, and the recovery from it.
  void Disturb(Visitors& visitors) {
    const bool pause = random_() % 5 == 0;
    const bool graceful = !pause && random_() % 2 == 0;
    Daemon& victim = trial_[pause ? random_() % kNodes : 1 + random_() % 2];
    // On either side of the time that it takes to drop a node.
    const milliseconds absence(random_() % 6000);
    last_fault_ = absl::StrFormat("%s of %s, for %d ms",
                                  pause      ? "a pause"
                                  : graceful ? "a stop"
                                             : "a kill",
                                  victim.address(), absence.count());
    if (graceful) {
      ++restarts_;
      Check(trial_.Stop({&victim}));
      std::this_thread::sleep_for(absence / 4);
      return Check(trial_.Start());
    }
    visitors.BeginOutage();
    ++(pause ? pauses_ : kills_);
    pause ? trial_.Pause(victim) : trial_.Kill(victim);
    std::this_thread::sleep_for(absence);
    pause ? trial_.Resume(victim) : victim.Start();
    Check(trial_.Recover());
    visitors.EndOutage();
  }

  absl::Status JudgeSamples() const {
    absl::Status verdict;
    for (size_t i = 0; i < std::size(kGauges); ++i) {
      for (int node = 0; node < kNodes; ++node) {
        const std::string what =
            absl::StrFormat("%s of node %d%s", kGauges[i].name, node,
                            node == 0 ? " (never restarted)" : "");
        const std::vector<double>& samples = samples_[node][i];
        Report(what + ", in each quarter",
               absl::StrJoin(QuarterMedians(samples), " ",
                             [](std::string* out, double median) {
                               absl::StrAppendFormat(out, "%.4g", median);
                             }));
        verdict.Update(CheckLevel(what, samples, kGauges[i].most_growth));
      }
    }
    return verdict;
  }

  const seconds length_;
  const seconds longest_rest_{NumberFrom("TROUPE_SOAK_REST", 6)};
  const uint64_t seed_ = NumberFrom("TROUPE_SOAK_SEED", 1);
  std::mt19937_64 random_{seed_};
  const std::unique_ptr<StoreServer> store_ =
      StoreServer::Started(StoreKind::kSqlite);
  Trial trial_{kNodes};
  std::array<std::vector<double>, std::size(kGauges)> samples_[kNodes];
  std::string last_fault_ = "none";
  int kills_ = 0;
  int restarts_ = 0;
  int pauses_ = 0;
};

}  // namespace

void Soak() { Soaker(seconds(NumberFrom("TROUPE_SOAK_SECONDS", 1200))).Run(); }

}  // namespace troupe::test
