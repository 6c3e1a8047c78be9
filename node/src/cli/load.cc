// `troupe load`: asks a target as fast as it answers, or at a set rate.
#include <atomic>
#include <condition_variable>
#include <map>
#include <thread>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "node/src/cli/call.h"
#include "node/src/cli/commands.h"
#include "node/src/cli/latencies.h"
#include "node/src/cli/send.h"
#include "node/src/cli/signals.h"
#include "troupe/core/mutex.h"
#include "troupe/v1/operate.pb.h"

namespace troupe::node {
namespace {

using namespace std::chrono_literals;

constexpr char kIdMark[] = "{id}";

double Seconds(Duration time) { return time.count() / 1e9; }
double Milliseconds(Duration time) {
  return std::round(time.count() / 1e3) / 1e3;
}

// One run. Each connection has a thread, with one ask in flight.
class LoadRun {
 public:
  explicit LoadRun(const Arguments& arguments)
      : arguments_(arguments),
        request_(ToRequest(arguments)),
        ids_(arguments.Integer("--ids").value_or(1000)),
        rate_(arguments.Integer("--rate").value_or(0)),
        count_(arguments.Integer("--count").value_or(INT64_MAX)),
        duration_(arguments.Time("--duration")
                      .value_or(arguments.Has("--count") ? kForever : 10s)),
        patience_(arguments.Time("--timeout").value_or(0s) + kPatience) {}

  int Run() {
    const Signals signals;
    std::vector<std::unique_ptr<Client>> clients(
        arguments_.Integer("--concurrency").value_or(16));
    for (auto& client : clients) {
      if (const int code = Connect(arguments_, client)) return code;
    }
    start_ = BootTime();
    // A mistake in the target or the message is told at once, not counted.
    const absl::Status first = Ask(*clients.front(), next_++, start_);
    if (absl::IsInvalidArgument(first) || absl::IsNotFound(first))
      return Fail(first);

    working_ = clients.size();
    std::vector<std::jthread> threads;
    for (auto& client : clients)
      threads.emplace_back([this, &client] { Work(*client); });
    Watch(signals);
    return Report(BootTime() - start_);
  }

 private:
  void Work(Client& client) {
    for (int64_t number = next_++; number < count_; number = next_++) {
      // At a set rate, time counts from when the ask was due, so that a stall
      // shows in every ask that it held up.
      const Duration now = BootTime() - start_;
      const Duration due =
          rate_ == 0 ? now
                     : Duration(static_cast<int64_t>(1e9 * number / rate_));
      if (std::max(due, now) >= duration_ || !SleepFor(due - now)) break;
      const absl::Status status = Ask(client, number, start_ + due);
      // A node that is gone refuses at once, which would otherwise spin.
      if (absl::IsUnavailable(status)) SleepFor(10ms);
    }
    if (--working_ == 0) Signals::Wake();
  }

  // False once the run has been interrupted.
  bool SleepFor(Duration time) {
    Lock lock(mutex_);
    const auto end = std::chrono::steady_clock::now() + time;
    while (time > 0s && !interrupted_ &&
           wake_.wait_until(mutex_, end) == std::cv_status::no_timeout) {
    }
    return !interrupted_;
  }

  absl::Status Ask(Client& client, int64_t number, Instant since) {
    v1::SendRequest request = request_;
    const std::string id = absl::StrCat(number % ids_);
    absl::StrReplaceAll({{kIdMark, id}}, request.mutable_target());
    absl::StrReplaceAll({{kIdMark, id}},
                        request.mutable_message()->mutable_json());
    v1::Payload reply;
    const absl::Status status = client.Call("Ask", request, reply, patience_);
    const Duration latency = BootTime() - since;
    Lock lock(mutex_);
    if (status.ok()) {
      all_.Add(latency);
      recent_.Add(latency);
    } else {
      ++failed_;
      v1::LoadReport::Failure& failure = failures_[status.code()];
      if (failure.count() == 0)
        failure.set_message(Printable(status.message()));
      failure.set_count(failure.count() + 1);
    }
    return status;
  }

  // Prints the progress each second, until the threads are done.
  void Watch(const Signals& signals) {
    Instant last = start_;
    while (working_ > 0) {
      const int signal =
          signals.Wait(std::max<Duration>(last + 1s - BootTime(), 0s));
      const Instant now = BootTime();
      std::string progress;
      {
        Lock lock(mutex_);
        if (signal != 0 && std::exchange(interrupted_, true)) {
          std::_Exit(Fail(kExitFailed, "interrupted again: exiting at once"));
        }
        if (signal != 0) wake_.notify_all();
        if (now - last < 1s) continue;
        progress = absl::StrFormat(
            "%4.0fs %10d replies %8.0f/s  p50 %.2fms  p99 %.2fms  %d failed",
            Seconds(now - start_), all_.count(),
            recent_.count() / Seconds(now - last),
            Milliseconds(recent_.Percentile(0.5)),
            Milliseconds(recent_.Percentile(0.99)), failed_);
        recent_ = {};
      }
      Note(progress);
      last = now;
    }
  }

  int Report(Duration elapsed) {
    Lock lock(mutex_);
    v1::LoadReport report;
    report.set_replies(all_.count());
    report.set_failed(failed_);
    report.set_seconds(std::round(Milliseconds(elapsed)) / 1e3);
    report.set_rate(std::round(all_.count() / Seconds(elapsed)));
    v1::LoadReport::Latency& latency = *report.mutable_latency_ms();
    latency.set_p50(Milliseconds(all_.Percentile(0.5)));
    latency.set_p90(Milliseconds(all_.Percentile(0.9)));
    latency.set_p99(Milliseconds(all_.Percentile(0.99)));
    latency.set_p999(Milliseconds(all_.Percentile(0.999)));
    latency.set_max(Milliseconds(all_.Percentile(1)));
    for (auto& [code, failure] : failures_) {
      failure.set_code(absl::StatusCodeToString(code));
      *report.add_failures() = failure;
      Note(absl::StrFormat("%.0f failed with %s, the first: %s",
                           failure.count(), failure.code(), failure.message()));
    }
    Table table = {{"REPLIES", "FAILED", "SECONDS", "RATE", "P50", "P90", "P99",
                    "P99.9", "MAX"},
                   {absl::StrCat(all_.count()), absl::StrCat(failed_),
                    absl::StrFormat("%.2f", report.seconds()),
                    absl::StrFormat("%.0f/s", report.rate())}};
    for (const double time : {latency.p50(), latency.p90(), latency.p99(),
                              latency.p999(), latency.max()}) {
      table.back().push_back(absl::StrFormat("%.2fms", time));
    }
    const int code = Show(arguments_, report, std::move(table));
    return failed_ > 0 ? kExitFailed : code;
  }

  const Arguments& arguments_;
  const v1::SendRequest request_;
  const int64_t ids_;
  const int64_t rate_;  // Zero for as fast as it goes.
  const int64_t count_;
  const Duration duration_;
  const Duration patience_;

  Instant start_;
  std::atomic<int64_t> next_ = 0;
  std::atomic<size_t> working_ = 0;

  Mutex mutex_;
  std::condition_variable_any wake_;
  bool interrupted_ ABSL_GUARDED_BY(mutex_) = false;
  Latencies all_ ABSL_GUARDED_BY(mutex_);
  Latencies recent_ ABSL_GUARDED_BY(mutex_);
  uint64_t failed_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<absl::StatusCode, v1::LoadReport::Failure> failures_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace

Command LoadCommand() {
  return {
      .name = "load",
      .summary =
          "Ask a target again and again, and show the rate and percentiles.",
      .examples =
          {"/user/echo troupe.demo.Ping --duration 30s",
           R"('/entity/counter/c{id}' troupe.demo.Add '{"amount": 1}' --ids 10000 --rate 2000)"},
      .uses = Command::kNode | Command::kTable,
      .options = MessageOptions(
          {{"JSON", "The message's fields"},
           {"--duration", "When to stop; 10s unless --count is given",
            Option::kDuration},
           Positive("--count", "Stop after this many asks", 1'000'000'000'000),
           Positive("--concurrency", "Asks in flight; 16 by default", 256),
           Positive("--rate",
                    "Asks a second; by default, as many as are answered",
                    10'000'000),
           Positive("--ids",
                    "{id} in TARGET and JSON counts from 0 through this many "
                    "values; 1000 by default",
                    1'000'000'000),
           TimeoutOption()}),
      .run = [](const Arguments& typed) { return LoadRun(typed).Run(); }};
}

}  // namespace troupe::node
