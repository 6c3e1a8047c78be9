// troupe-wide-bench [ROW...] times each row at its usual size and at ten times
// that, and prints what a unit of work costs as a table of docs/performance.md.
// Given one of the daemon's commands instead, it is the daemon that it times.
#include <algorithm>
#include <array>
#include <functional>
#include <iostream>
#include <thread>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/synchronization/mutex.h"
#include "bench/pairs.h"
#include "bench/wide/stage.h"
#include "bench/wide/ways.h"
#include "bench/workload.h"
#include "node/src/json.h"
#include "troupe/node/node_main.h"

namespace troupe::bench {
namespace {

using namespace std::chrono_literals;

// One line of the table, at one size.
struct Costs {
  std::string unit;
  std::array<std::optional<double>, kWays> by_way;
};
using Lines = std::vector<Costs>;

Costs ByEachWay(std::string unit, Stage& stage, const Traffic& traffic,
                double units_in_a_second = 1e6) {
  Costs costs = {std::move(unit)};
  for (int way = 0; way < kWays; ++way) {
    if (const auto timing = Send(stage, static_cast<Way>(way), traffic))
      costs.by_way[way] = timing->seconds / timing->asks * units_in_a_second;
  }
  return costs;
}

// Asks each key once.
double Visit(Stage& stage, Way way, int64_t keys, int64_t first = 0) {
  return Send(stage, way,
              {.keys = keys, .first = first, .count = keys, .length = kForever})
      ->seconds;
}

// One ask at a time, to one entity. With no `unit`, the cost is for each ask.
auto Shape(const char* unit, void (*fill)(Cargo&, int size), int copies = 1) {
  return [=](int size) -> Lines {
    // As JSON, the largest cargo is past both defaults.
    Stage stage({.more = "gateway: {max_body: 32MiB}\n"
                         "remote: {max_message: 32MiB}"});
    Traffic traffic = {.keys = 1, .callers = 1, .depth = 1};
    traffic.warm_up = 3;
    traffic.length = std::chrono::seconds(1);
    fill(traffic.cargo, size);
    if (unit == nullptr) return {ByEachWay("µs an ask", stage, traffic)};
    return {ByEachWay(unit, stage, traffic, 1e9 / size / copies)};
  };
}

void FillBody(Cargo& cargo, int size) {
  cargo.set_body(std::string(size, 'x'));
}

void FillText(Cargo& cargo, int size) {
  while (std::ssize(cargo.text()) < size)
    *cargo.mutable_text() += "\"Grüße\", 世界\n";
}

void FillNumbers(Cargo& cargo, int size) {
  for (int i = 0; i < size; ++i) cargo.add_numbers(1'000'000 + i);
}

void FillItems(Cargo& cargo, int size) {
  for (int i = 0; i < size; ++i) cargo.add_items()->set_text("an item");
}

void FillMap(Cargo& cargo, int size) {
  for (int i = 0; i < size; ++i)
    (*cargo.mutable_counts())[absl::StrCat(1'000'000 + i)] = 1;
}

constexpr int kNests = 100;

void FillLevels(Cargo& cargo, int depth) {
  for (int i = 0; i < kNests; ++i) {
    Cargo* level = cargo.add_items();
    for (int down = 1; down < depth; ++down) level = level->mutable_inner();
  }
}

// A node does this for each actor that a peer first sends to.
Lines Anonymous(int actors) {
  class Idle : public Actor {};
  ActorSystem system;
  std::vector<std::string> paths;
  for (int i = 0; i < actors; ++i)
    paths.push_back(system.Spawn<Idle>(kAnonymous).Path());
  const Stopwatch watch;
  for (const std::string& path : paths) Must(system.Resolve(path).status());
  return {{"ns to find one by its path", {watch.Seconds() * 1e9 / actors}}};
}

Lines Hot(int callers) {
  Stage stage;
  return {ByEachWay("µs an ask", stage, {.keys = 1, .callers = callers})};
}

Lines Skewed(int keys) {
  Stage stage;
  Visit(stage, kMember, keys);
  return {ByEachWay("µs an ask", stage, {.keys = keys, .skewed = true})};
}

// Every ask starts an entity and, by the type's `keys`, soon ends one.
Lines Churn(int entities, const std::string& keys) {
  Stage stage({.entity = keys});
  const double seconds = Visit(stage, kMember, entities);
  Must(test::Eventually([&] {
         return stage.Total("passivations_total") >= 0.79 * entities &&
                stage.Total("entities") <= 0.21 * entities;
       }),
       "the entities were not passivated");
  // The other ways go on with new ids. `troupe load` starts again from 0.
  Costs costs = {"µs an entity", {seconds / entities * 1e6}};
  for (int way = kSession; way < kWays; ++way) {
    const auto timing =
        Send(stage, static_cast<Way>(way),
             {.keys = entities, .first = way == kCommand ? 0 : way * entities});
    costs.by_way[way] = timing->seconds / timing->asks * 1e6;
  }
  return {costs};
}

auto ChurnPastLimit(std::string type) {
  return [=](int entities) {
    return Churn(entities, absl::StrCat("type: ", type,
                                        ", max_entities: ", entities / 10));
  };
}

Lines ChurnWhenIdle(int entities) {
  return Churn(entities, "type: Mirror, passivate_after: 100ms");
}

template <class Work>
double Seconds(Work work, int repeats = 1) {
  const Stopwatch watch;
  for (int i = 0; i < repeats; ++i) work();
  return watch.Seconds() / repeats;
}

constexpr double kSteadyRate = 10'000;

// A third daemon joins and leaves, while asks go on.
Lines JoinAndLeave(Stage& stage, Traffic traffic, const std::string& unit,
                   double units) {
  Timing meanwhile;
  std::jthread asking([&](const std::stop_token& stop) {
    traffic.length = kForever;
    traffic.stop = stop;
    meanwhile = *Send(stage, kMember, traffic);
  });
  test::Daemon& third = stage.daemons().Add();
  const double join = Seconds([&] {
    third.Start();
    stage.AwaitBalance();
  });
  const double leave = Seconds([&] { Must(third.Stop() == 0, third.Log()); });
  stage.AwaitBalance();
  asking = {};
  return {{"join: µs " + unit, {join / units * 1e6}},
          {"leave: µs " + unit, {leave / units * 1e6}},
          {"slowest ask meanwhile: ms", {meanwhile.slowest * 1e3}}};
}

Lines LifeOfShards(const Setup& setup, const Traffic& traffic) {
  const Stopwatch watch;
  Stage stage(setup);
  const double each = 1e6 / (setup.types * stage.shards());
  Lines lines = {{"start: µs a shard", {watch.Seconds() * each}}};
  Traffic once = traffic;
  once.count = traffic.keys;
  once.length = kForever;
  Send(stage, kMember, once);

  test::Daemon& daemon = stage.daemons()[0];
  const auto used = [&] { return daemon.Metric("process_cpu_seconds_total"); };
  std::this_thread::sleep_for(200ms);
  const double unscraped = used();
  const double before = used();
  std::this_thread::sleep_for(1s);
  const double idle = (used() - before) - (before - unscraped);
  lines.push_back({"idle: % of a core", {idle * 100}});
  lines.push_back(ByEachWay("µs an ask", stage, traffic));

  Costs listing = {"listing a type: µs a shard"};
  const auto list = [&](Way way, const std::function<int()>& count) {
    listing.by_way[way] =
        Seconds([&] { Must(count() == stage.shards(), "shards are missing"); },
                3) *
        1e6 / stage.shards();
  };
  list(kHttp, [&] { return daemon.Shards("t0").value().shards_size(); });
  list(kCommand, [&] {
    v1::ListShardsResponse listed;
    Must(
        node::FromJson(daemon.Command({"shards", "t0", "--json"}).out, listed));
    return listed.shards_size();
  });
  lines.push_back(listing);
  lines.push_back({"/metrics: µs a type"});
  lines.back().by_way[kHttp] = Seconds(used, 10) * 1e6 / setup.types;

  Traffic paced = traffic;
  paced.rate = kSteadyRate;
  for (Costs& costs : JoinAndLeave(stage, paced, "a shard", 1e6 / each))
    lines.push_back(std::move(costs));
  return lines;
}

Lines ManyTypes(int types) {
  return LifeOfShards({.types = types}, {.keys = types, .by_type = true});
}

Lines ManyShards(int shards) {
  return LifeOfShards(
      {.entity = absl::StrCat("type: Mirror, shards: ", shards)},
      {.keys = 50'000});
}

Lines ManyEntities(int entities) {
  Stage stage;
  Visit(stage, kMember, entities);
  Lines lines = JoinAndLeave(stage, {.keys = entities, .rate = kSteadyRate},
                             "an entity", entities);
  Must(stage.Total("entities") == entities, "entities were lost");
  return lines;
}

// Entities that await each other, three asks deep and as fast as they can.
Lines Chains(int callers) {
  Stage stage({.entity = "type: Relay"});
  Traffic traffic = {.callers = callers};
  traffic.cargo.add_numbers(3);
  return JoinAndLeave(stage, traffic, "a shard", stage.shards());
}

class Sum : public Actor {
 public:
  struct Get {};
  using Accepts = Messages<int, Get>;
  void On(int amount) { sum_ += amount; }
  int64_t On(Get) const { return sum_; }

 private:
  int64_t sum_ = 0;
};

// Plain threads send to a local actor each, or all to the same one.
double FromThreads(ActorSystem& system, int threads, int actors, bool ask) {
  const int sends = (ask ? 40'000 : 4'000'000) / threads;
  std::vector<Ref<Sum>> sums;
  while (std::ssize(sums) < actors)
    sums.push_back(system.Spawn<Sum>(kAnonymous));
  const Stopwatch watch;
  std::vector<std::jthread> senders;
  for (int thread = 0; thread < threads; ++thread) {
    senders.emplace_back([&, sum = sums[thread % actors]] {
      for (int i = 0; i < sends; ++i) {
        sum.Tell(1);
        if (ask) Must(sum.Ask(Sum::Get()).Wait().status());
      }
    });
  }
  senders.clear();
  int64_t total = 0;
  for (const Ref<Sum>& sum : sums) total += sum.Ask(Sum::Get()).Wait().value();
  Must(total == sends * threads, "tells were lost");
  return watch.Seconds() / total * 1e9;
}

Lines Threads(int threads) {
  ActorSystem system;
  return {{"ns a tell to one actor", {FromThreads(system, threads, 1, false)}},
          {"ns a tell to an actor each",
           {FromThreads(system, threads, threads, false)}},
          {"ns a blocking ask", {FromThreads(system, threads, threads, true)}}};
}

struct Ball {
  int64_t n() const { return number; }
  void set_n(int64_t n) { number = n; }
  int64_t number = 0;
};

Lines Workers(int workers) {
  Stage stage({.more = absl::StrFormat("dispatchers: {default: "
                                       "{parallelism_min: %d, "
                                       "parallelism_max: %d}}",
                                       workers, workers)});
  ActorSystem& system = stage.member()->system();
  std::vector<AnyRef> echoes;
  while (echoes.size() < 64)
    echoes.push_back(system.Spawn<Echo<Ball>>(kAnonymous));
  return {ByEachWay("µs an ask", stage, {}),
          {"ns a message of local pairs",
           {1e9 / Play(system, echoes, {100, 100'000}, Ball())}}};
}

Lines HalfLoad(int keys) {
  Stage stage;
  Visit(stage, kMember, keys);
  Lines lines = {{"µs between asks"}, {"p99: ms"}, {"p99.9: ms"}};
  for (int way = 0; way < kWays; ++way) {
    const Timing full = *Send(stage, static_cast<Way>(way), {.keys = keys});
    const double rate = full.asks / full.seconds / 2;
    const Timing half = *Send(stage, static_cast<Way>(way),
                              {.keys = keys, .rate = rate, .length = 1s});
    lines[0].by_way[way] = 1e6 / rate;
    lines[1].by_way[way] = half.p99 * 1e3;
    lines[2].by_way[way] = half.p999 * 1e3;
  }
  return lines;
}

struct Row {
  std::string name;
  const char* counted;
  std::array<int, 2> sizes;
  std::function<Lines(int size)> run;
};

std::vector<Row> Rows() {
  // With its envelope, it just fits the default `max_message`.
  constexpr int kLargest = (16 << 20) - 1000;
  const char* const byte = "ns a byte";
  const char* const item = "ns an item";
  return {
      {"tiny", "bytes", {0, 1000}, Shape(nullptr, FillBody)},
      {"medium", "bytes", {10'000, 100'000}, Shape(byte, FillBody)},
      {"large", "bytes", {kLargest / 10, kLargest}, Shape(byte, FillBody)},
      {"text", "bytes", {100'000, 1'000'000}, Shape(byte, FillText)},
      {"numbers", "numbers", {10'000, 100'000}, Shape(item, FillNumbers)},
      {"items", "messages", {1000, 10'000}, Shape(item, FillItems)},
      {"map", "entries", {1000, 10'000}, Shape(item, FillMap)},
      {"nested", "levels", {6, 60}, Shape("ns a level", FillLevels, kNests)},
      {"hot", "callers", {16, 160}, Hot},
      {"skewed", "keys", {10'000, 100'000}, Skewed},
      {"churn", "entities", {100'000, 1'000'000}, ChurnPastLimit("Mirror")},
      {"churn_idle", "entities", {100'000, 1'000'000}, ChurnWhenIdle},
      {"churn_stored", "entities", {10'000, 100'000}, ChurnPastLimit("Diary")},
      {"types", "types", {10, 100}, ManyTypes},
      {"shards", "shards", {1000, 10'000}, ManyShards},
      {"moves", "entities", {100'000, 1'000'000}, ManyEntities},
      {"chains", "callers", {16, 160}, Chains},
      {"threads", "threads", {2, 20}, Threads},
      {"anonymous", "actors", {10'000, 100'000}, Anonymous},
      {"workers", "workers", {2, 20}, Workers},
      {"half_load", "entities", {1000, 10'000}, HalfLoad}};
}

std::string Figure(double value) {
  return absl::StrFormat("%.*f", value < 1 ? 2 : value < 10 ? 1 : 0, value);
}

std::string Size(int size) {
  if (size >= 1'000'000) return absl::StrFormat("%.3gM", size / 1e6);
  return size >= 1000 ? absl::StrCat(size / 1000, "k") : absl::StrCat(size);
}

void Print(const Row& row) {
  const Lines usual = row.run(row.sizes[0]);
  const Lines large = row.run(row.sizes[1]);
  for (size_t line = 0; line < usual.size(); ++line) {
    std::cout << absl::StrFormat("| `%s` | %s → %s %s | %s |", row.name,
                                 Size(row.sizes[0]), Size(row.sizes[1]),
                                 row.counted, usual[line].unit);
    for (int way = 0; way < kWays; ++way) {
      if (const auto cost = usual[line].by_way[way]) {
        std::cout << " " << Figure(*cost) << " → "
                  << Figure(*large[line].by_way[way]);
      }
      std::cout << " |";
    }
    std::cout << std::endl;
  }
}

int Run(const std::vector<std::string>& chosen) {
  const std::vector<Row> rows = Rows();
  std::string names;
  for (const Row& row : rows) names += " " + row.name;
  for (const std::string& name : chosen) {
    Must(std::ranges::count(rows, name, &Row::name) > 0,
         absl::StrCat("there is no row '", name, "': use", names));
  }
  // As in the daemon. A packaged Abseil has it on, which slows gRPC.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  std::cout << "| Row | Size | Cost | C++ | gRPC session | gRPC call | HTTP | "
               "Command |\n|---|---|---|--:|--:|--:|--:|--:|\n";
  for (const Row& row : rows) {
    if (chosen.empty() || std::ranges::count(chosen, row.name) > 0) Print(row);
  }
  return 0;
}

}  // namespace
}  // namespace troupe::bench

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  // Only the daemon's commands have options.
  if (std::ranges::any_of(words, [](auto& w) { return w.starts_with("--"); }))
    return troupe::NodeMain(argc, argv, troupe::bench::WideTypes());
  return troupe::bench::Run(words);
}
