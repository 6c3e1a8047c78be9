// Figures of a cluster of real daemons with default settings.
//
//   troupe-cluster-bench [ROW [SECONDS]]
//
// With no row it runs them all but `soak`. SECONDS is how long `saturate`
// lasts. The checkers of the fault tests judge each run under load.
#include <algorithm>
#include <future>
#include <iostream>
#include <map>
#include <set>
#include <thread>
#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "bench/cluster/report.h"
#include "bench/cluster/soak.h"
#include "load.pb.h"
#include "tests/common/usage.h"
#include "tests/system/faults/network.h"
#include "tests/system/faults/trial.h"
#include "troupe/demo/demo.pb.h"

namespace troupe::test {
namespace {

using Kind = Event::Kind;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr int kRounds = 5;

std::string Spread(std::vector<Duration> times) {
  std::ranges::sort(times);
  return absl::StrFormat("median %.3f s, worst %.3f s of %d",
                         Seconds(times[times.size() / 2]),
                         Seconds(times.back()), times.size());
}

template <class Work>
Duration Time(Work work) {
  const Instant start = BootTime();
  work();
  return BootTime() - start;
}

Duration CpuTime(pid_t pid) {
  clockid_t clock;
  timespec time;
  if (clock_getcpuclockid(pid, &clock) != 0 ||
      clock_gettime(clock, &time) != 0) {
    Must(absl::InternalError("a daemon's CPU time cannot be read"));
  }
  return seconds(time.tv_sec) + Duration(time.tv_nsec);
}

struct EndedAsk {
  Event asked;
  Event ended;
  int handled_by = 0;  // A process, if any.

  bool answered() const { return ended.kind == Kind::kAnswered; }
  Duration took() const { return ended.time - asked.time; }
};

std::vector<EndedAsk> AsksSince(Trial& trial, Instant since) {
  std::map<std::tuple<uint64_t, uint32_t, uint64_t>, EndedAsk> open;
  std::vector<EndedAsk> asks;
  for (const Event& event : trial.events()) {
    const std::tuple message(event.sender, event.ledger, event.number);
    if (event.kind == Kind::kAsked && event.time >= since) {
      open[message].asked = event;
    }
    const auto found = open.find(message);
    if (found == open.end()) continue;
    if (event.kind == Kind::kHandled) found->second.handled_by = event.pid;
    if (event.kind >= Kind::kAnswered && event.kind <= Kind::kOutcomeUnknown) {
      found->second.ended = event;
      asks.push_back(open.extract(found).mapped());
    }
  }
  return asks;
}

std::set<uint32_t> LedgersOn(Trial& trial, const Daemon& daemon) {
  std::set<uint32_t> ledgers;
  for (const Event& event : trial.events()) {
    if (event.kind != Kind::kHandled) continue;
    ledgers.erase(event.ledger);
    if (event.pid == daemon.pid()) ledgers.insert(event.ledger);
  }
  return ledgers;
}

void Populate(Daemon& daemon, uint32_t counters) {
  const auto answer = daemon.Http(
      {.method = "POST",
       .target = "/v1/ask/user/stressor?type=troupe.load.Populate&timeout=50s",
       .body = absl::StrFormat(R"({"counters": %d})", counters)});
  Must(answer.status());
  if (answer->status != 200) Must(absl::UnknownError(answer->body));
}

// What the node says that it hosts.
int CountersOn(Daemon& daemon) {
  const auto listed = daemon.Shards("counter");
  Must(listed.status());
  int counters = 0;
  for (const auto& shard : listed->shards()) {
    if (shard.node() == daemon.address()) counters += shard.entities();
  }
  return counters;
}

void Start(seconds) {
  std::vector<Duration> times;
  for (int round = 0; round < kRounds; ++round) {
    Trial trial(3, Trial::Load::kOff);
    times.push_back(Time([&] {
      for (Daemon& daemon : trial.cluster()) daemon.Start();
      const auto answers = [&] {
        return trial[0].Ask<demo::Count>("/entity/counter/a", demo::Get()).ok();
      };
      if (!Eventually(answers)) Must(absl::InternalError("no entity answers"));
    }));
  }
  Report("three daemons, from start to the first entity reply", Spread(times));
}

void Kill(seconds) {
  for (const int nodes : {3, 5}) {
    Trial trial(nodes);
    Must(trial.Start());
    std::vector<Duration> times;
    Duration slowest_other{};
    for (int age = 0; age < nodes; ++age) {
      Daemon& victim = *trial.ByAge().at(age);
      const std::set<uint32_t> orphans = LedgersOn(trial, victim);
      const int pid = victim.pid();
      const Instant killed = BootTime();
      trial.Kill(victim);
      Must(trial.Recover());
      std::set<uint32_t> silent = orphans;
      Instant last = killed;
      for (const EndedAsk& ask : AsksSince(trial, killed)) {
        if (!orphans.contains(ask.asked.ledger)) {
          slowest_other = std::max(slowest_other, ask.took());
        } else if (ask.answered() && ask.handled_by != pid &&
                   silent.erase(ask.asked.ledger) > 0) {
          last = ask.ended.time;
        }
      }
      times.push_back(last - killed);
      Must(trial.Start());
    }
    Must(trial.Finish());
    Report(absl::StrFormat("SIGKILL of each of %d nodes, to all its entities "
                           "answering",
                           nodes),
           absl::StrFormat("%s; slowest ask to another entity %.0f ms",
                           Spread(times), Seconds(slowest_other) * 1e3));
  }
}

void Terminate(seconds) {
  Trial trial(3, Trial::Load::kOff);
  std::vector<Duration> times;
  int fewest = INT32_MAX;
  Must(trial.Start());
  Populate(trial[0], 315'000);
  for (int round = 0; round < kRounds; ++round) {
    Daemon& leaver = *trial.ByAge().at(round % 3);
    fewest = std::min(fewest, CountersOn(leaver));
    times.push_back(Time([&] { Must(trial.Stop({&leaver})); }));
    Must(trial.Start());
  }
  Report(absl::StrFormat("SIGTERM to exit, handing over at least %d entities",
                         fewest),
         Spread(times));
}

void Roll(seconds) {
  Trial trial(3, Trial::Load::kHeavy);
  Must(trial.Start());
  const Instant start = BootTime();
  for (int restart = 0; restart < 3 * kRounds; ++restart) {
    Must(trial.Stop({trial.ByAge().front()}));
    Must(trial.Start());
  }
  const Duration took = BootTime() - start;
  Must(trial.Finish());
  const std::vector<EndedAsk> asks = AsksSince(trial, start);
  Report(
      absl::StrFormat("%d rolling restarts of three nodes under load", kRounds),
      absl::StrFormat(
          "%d asks in %.1f s, %d failed, no state lost, slowest %.0f ms",
          asks.size(), Seconds(took),
          asks.size() - std::ranges::count_if(asks, &EndedAsk::answered),
          Seconds(std::ranges::max(asks, {}, &EndedAsk::took).took()) * 1e3));
}

void Heal(seconds) {
  constexpr char kWhat[] = "a healed partition, to a whole cluster";
  const bool ran = Network::Run(3, [&](Network& network) {
    Trial trial;
    for (int i = 0; i < 3; ++i) network.Place(trial[i], i);
    Must(trial.Start());
    std::vector<Duration> times;
    // TCP and redialling both back off, so the length of the cut matters.
    for (const int more_seconds : {0, 2, 5, 11, 24}) {
      const int alone = times.size() % 3;
      trial.Doom(trial[alone]);
      network.Cut(alone, (alone + 1) % 3);
      network.Cut(alone, (alone + 2) % 3);
      Must(trial.AwaitMembers(trial[(alone + 1) % 3], 2));
      std::this_thread::sleep_for(seconds(more_seconds));
      times.push_back(Time([&] {
        network.Heal();
        Must(trial.Recover());
      }));
    }
    Must(trial.Finish());
    Report(kWhat, Spread(times) + ", with shards balanced and answering");
  });
  if (!ran) Report(kWhat, "skipped, since network namespaces need root");
}

void Saturate(seconds duration) {
  constexpr int kSamples = 6;
  Trial trial(3, Trial::Load::kOff);
  Must(trial.Start());
  const int before = trial.Suspicions();
  std::vector<pid_t> pids;
  for (const Daemon& daemon : trial.cluster()) pids.push_back(daemon.pid());
  auto sent = std::async(std::launch::async, [&] {
    return trial.Saturate(duration, milliseconds(1));
  });
  std::string peaks;
  for (int sample = 0; sample < kSamples; ++sample) {
    int64_t peak = 0;
    const Instant end = BootTime() + Duration(duration) / kSamples;
    while (BootTime() < end) {
      for (const pid_t pid : pids) peak = std::max(peak, ResidentBytes(pid));
      std::this_thread::sleep_for(milliseconds(100));
    }
    absl::StrAppendFormat(&peaks, " %.0f", peak / kMebibyte);
  }
  const absl::StatusOr<uint64_t> bytes = sent.get();
  Must(bytes.status());
  Must(trial.Settle());
  Report(absl::StrFormat("%d s with every core saturated and links full",
                         duration.count()),
         absl::StrFormat("%d members suspected or dropped; each node sent at "
                         "least %.1f MiB/s; largest node in each sixth:%s MiB",
                         trial.Suspicions() - before,
                         *bytes / kMebibyte / duration.count(), peaks));
}

void Idle(seconds) {
  constexpr seconds kSpan(10);
  Trial trial(3, Trial::Load::kOff);
  Must(trial.Start());
  std::vector<Duration> before;
  for (Daemon& daemon : trial.cluster())
    before.push_back(CpuTime(daemon.pid()));
  std::this_thread::sleep_for(kSpan);
  Duration cpu{};
  int64_t bytes = 0;
  for (size_t i = 0; i < before.size(); ++i) {
    cpu = std::max(cpu, CpuTime(trial[i].pid()) - before[i]);
    bytes = std::max(bytes, ResidentBytes(trial[i].pid()));
  }
  Report(
      "an idle member of three, at most",
      absl::StrFormat("%.2f%% of a core and %.1f MiB",
                      100 * Seconds(cpu) / Seconds(kSpan), bytes / kMebibyte));
}

void Million(seconds) {
  Trial trial(1, Trial::Load::kOff);
  Must(trial.Start());
  const double before = ResidentBytes(trial[0].pid());
  Populate(trial[0], 1'000'000);
  const double grown = ResidentBytes(trial[0].pid()) - before;
  const int counters = CountersOn(trial[0]);
  Report(absl::StrFormat("%d live entities", counters),
         absl::StrFormat("%.0f bytes each, with their state and id",
                         grown / counters));
}

void Thirty(seconds) {
  std::vector<Duration> times;
  for (int round = 0; round < 3; ++round) {
    Trial trial(30, Trial::Load::kOff);
    times.push_back(Time([&] { Must(trial.Start()); }));
  }
  Report("30 daemons, from start to formed and balanced", Spread(times));
}

struct Row {
  std::string_view name;
  void (*run)(seconds);
};
constexpr Row kRows[] = {
    {"start", Start}, {"kill", Kill},       {"terminate", Terminate},
    {"roll", Roll},   {"heal", Heal},       {"saturate", Saturate},
    {"idle", Idle},   {"million", Million}, {"thirty", Thirty},
};

int Main(const std::vector<std::string>& arguments) {
  if (arguments == std::vector<std::string>{"soak"}) {
    Soak();
    return 0;
  }
  int duration = 600;
  bool ran = false;
  if (arguments.size() < 2 ||
      (arguments.size() == 2 && absl::SimpleAtoi(arguments[1], &duration) &&
       duration > 0)) {
    for (const Row& row : kRows) {
      if (!arguments.empty() && arguments[0] != row.name) continue;
      row.run(seconds(duration));
      ran = true;
    }
  }
  if (ran) return 0;
  std::cerr << "usage: troupe-cluster-bench [ROW [SECONDS]]\nrows:";
  for (const Row& row : kRows) std::cerr << " " << row.name;
  std::cerr << " soak\n";
  return 2;
}

}  // namespace
}  // namespace troupe::test

int main(int argc, char** argv) {
  return troupe::test::Main({argv + 1, argv + argc});
}
