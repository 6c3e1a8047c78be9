#include "bench/wide/ways.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <numbers>
#include <thread>
#include <vector>

#include "absl/synchronization/notification.h"
#include "bench/workload.h"
#include "node/src/cli/client.h"
#include "node/src/cli/latencies.h"
#include "node/src/json.h"
#include "troupe/remote/cluster_client.h"
#include "troupe/v1/operate.pb.h"

namespace troupe::bench {
namespace {

using test::kPatience;

double Seconds(Duration time) { return time.count() / 1e9; }

int64_t KeyOf(const Traffic& traffic, int64_t number) {
  if (!traffic.skewed) return traffic.first + number % traffic.keys;
  // Multiples of the golden ratio fall evenly between 0 and 1.
  const double even = std::fmod(number * std::numbers::phi, 1);
  return static_cast<int64_t>(std::pow(traffic.keys + 1, even)) - 1;
}

std::string Target(const Traffic& traffic, const std::string& key) {
  return traffic.by_type ? "/entity/t" + key + "/0" : "/entity/t0/" + key;
}

// Makes one ask, and calls `answered`, perhaps later and on another thread.
using Asker = std::function<void(int64_t key, std::function<void()> answered)>;

// Gives each asker a thread.
Timing Drive(const Traffic& traffic, const std::vector<Asker>& askers,
             int window) {
  struct {
    std::mutex mutex;
    std::condition_variable room;
    int in_flight = 0;
    int low_water = 0;  // At which a thread that waits for room goes on.
    node::Latencies latencies;
  } run;
  run.low_water = window * 3 / 4;
  for (int i = 0; i < traffic.warm_up; ++i) {
    absl::Notification answered;
    askers[0](KeyOf(traffic, 0), [&] { answered.Notify(); });
    answered.WaitForNotification();
  }
  std::atomic<int64_t> next = 0;
  const Instant start = BootTime();
  const auto work = [&](const Asker& ask) {
    for (int64_t number = next++; number < traffic.count; number = next++) {
      Instant due = BootTime();
      if (due - start > traffic.length || traffic.stop.stop_requested()) return;
      if (traffic.rate > 0) {
        const Instant now = std::exchange(
            due, start + Duration(std::llround(1e9 * number / traffic.rate)));
        std::this_thread::sleep_for(due - now);
      }
      {
        std::unique_lock lock(run.mutex);
        run.room.wait(lock, [&] { return run.in_flight < window; });
        ++run.in_flight;
      }
      ask(KeyOf(traffic, number), [&run, due] {
        const std::lock_guard lock(run.mutex);
        run.latencies.Add(BootTime() - due);
        if (--run.in_flight == run.low_water || run.in_flight == 0)
          run.room.notify_all();
      });
    }
  };
  {
    std::vector<std::jthread> threads;
    for (const Asker& asker : askers) threads.emplace_back(work, asker);
  }
  std::unique_lock lock(run.mutex);
  run.room.wait(lock, [&] { return run.in_flight == 0; });
  return {.asks = static_cast<int64_t>(run.latencies.count()),
          .seconds = Seconds(BootTime() - start),
          .p99 = Seconds(run.latencies.Percentile(0.99)),
          .p999 = Seconds(run.latencies.Percentile(0.999)),
          .slowest = Seconds(run.latencies.Percentile(1))};
}

// Sizes are compared, since a map is written in any order.
void MustMatch(size_t replied, size_t sent) {
  if (replied != sent) Must(false, "a reply is not the cargo that was sent");
}

Timing SendByRef(const Traffic& traffic,
                 const std::function<AnyRef(int type, std::string id)>& find) {
  const size_t size = traffic.cargo.ByteSizeLong();
  const Asker asker = [&](int64_t key, std::function<void()> answered) {
    (traffic.by_type ? find(key, "0") : find(0, absl::StrCat(key)))
        .Ask<Cargo>(traffic.cargo)
        .Then([size, answered](const absl::StatusOr<Cargo>& reply) {
          Must(reply.status());
          MustMatch(reply->ByteSizeLong(), size);
          answered();
        });
  };
  return Drive(traffic, {asker}, traffic.callers * traffic.depth);
}

Timing SendAsMember(Stage& stage, const Traffic& traffic) {
  std::vector<AnyEntities> types;
  while (std::ssize(types) < (traffic.by_type ? traffic.keys : 1))
    types.push_back(stage.member()->Entities(absl::StrCat("t", types.size())));
  return SendByRef(traffic, [&](int type, const std::string& id) {
    return types[type].Get(id);
  });
}

Timing SendInSession(Stage& stage, const Traffic& traffic) {
  ActorSystem system;
  const ClusterClient client =
      ClusterClient::Start(system, {{stage.daemons()[0].address()}}).value();
  Must(client.Entity("t0", "0").Ask<Cargo>(Cargo()).Wait().status());
  return SendByRef(traffic, [&](int type, const std::string& id) {
    return client.Entity(absl::StrCat("t", type), id);
  });
}

Timing SendByCalls(Stage& stage, Way way, const Traffic& traffic) {
  const test::Daemon& daemon = stage.daemons()[0];
  v1::SendRequest request;
  v1::Payload& sent = *request.mutable_message();
  sent.set_type(traffic.cargo.GetTypeName());
  way == kHttp ? sent.set_json(*node::ToJson(traffic.cargo))
               : sent.set_binary(traffic.cargo.SerializeAsString());
  const size_t size = sent.json().size() + sent.binary().size();
  std::vector<Asker> askers;
  for (int i = 0; i < traffic.callers; ++i) {
    const std::shared_ptr<node::Client> client =
        (way == kHttp
             ? node::Client::Connect(*node::ParseAddress(daemon.http_address()),
                                     {.protocol = node::Access::kHttp})
             : node::Client::Connect(*node::ParseAddress(daemon.address())))
            .value();
    askers.push_back([&, client, request](int64_t key, auto answered) mutable {
      request.set_target(Target(traffic, absl::StrCat(key)));
      v1::Payload reply;
      Must(client->Call("Ask", request, reply, kPatience));
      MustMatch(reply.json().size() + reply.binary().size(), size);
      answered();
    });
  }
  return Drive(traffic, askers, traffic.callers);
}

// From the command's start to its exit.
Timing SendByAsk(Stage& stage, const Traffic& traffic) {
  const std::string line = *node::ToJson(traffic.cargo) + "\n";
  const int64_t asks = std::clamp<int64_t>((16 << 20) / line.size(), 1, 1000);
  std::string lines;
  for (int64_t i = 0; i < asks; ++i) lines += line;
  const test::TempDir folder;
  const std::string file = folder.Write("cargo.jsonl", lines);
  const Stopwatch watch;
  const test::Finished asked = stage.daemons()[0].Command(
      {"ask", Target(traffic, "0"), std::string(traffic.cargo.GetTypeName()),
       "@" + file});
  const double seconds = watch.Seconds();
  Must(asked.code == 0, asked.err);
  MustMatch(asked.out.size(), lines.size());
  return {.asks = asks, .seconds = seconds};
}

Timing SendByLoad(Stage& stage, const Traffic& traffic) {
  std::vector<std::string> command = {
      "load",
      Target(traffic, "{id}"),
      std::string(traffic.cargo.GetTypeName()),
      *node::ToJson(traffic.cargo),
      "--json",
      absl::StrCat("--ids=", traffic.keys),
      absl::StrCat("--concurrency=", traffic.callers),
      "--duration=" + FormatDuration(traffic.length)};
  if (traffic.rate > 0)
    command.push_back(absl::StrCat("--rate=", std::llround(traffic.rate)));
  const test::Finished loaded = stage.daemons()[0].Command(command);
  Must(loaded.code == 0, loaded.err);
  v1::LoadReport report;
  Must(node::FromJson(loaded.out, report));
  return {.asks = static_cast<int64_t>(report.replies()),
          .seconds = report.seconds(),
          .p99 = report.latency_ms().p99() / 1e3,
          .p999 = report.latency_ms().p999() / 1e3,
          .slowest = report.latency_ms().max() / 1e3};
}

}  // namespace

std::optional<Timing> Send(Stage& stage, Way way, const Traffic& traffic) {
  if (way == kMember) return SendAsMember(stage, traffic);
  if (way == kSession) return SendInSession(stage, traffic);
  if (way != kCommand) return SendByCalls(stage, way, traffic);
  if (traffic.skewed || traffic.first != 0) return std::nullopt;
  return traffic.callers == 1 ? SendByAsk(stage, traffic)
                              : SendByLoad(stage, traffic);
}

}  // namespace troupe::bench
