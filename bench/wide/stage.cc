#include "bench/wide/stage.h"

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <vector>

#include "absl/strings/match.h"
#include "troupe/core/internal/random.h"
#include "troupe/persistence/event_sourced.h"
#include "troupe/sharding/entity.h"
#include "wide.pb.h"

namespace troupe::bench {
namespace {

class Mirror : public CarriedEntity<Cargo> {
 public:
  using Accepts = Messages<Cargo>;
  Cargo On(Cargo cargo) { return cargo; }
};

class Diary : public EventSourced<Diary, Cargo> {
 public:
  using Accepts = Messages<Cargo>;

  Task<Cargo> On(const Cargo& cargo) {
    co_await Persist(cargo);
    co_return state();
  }
  static void Apply(Cargo& state, const Cargo& event) { state = event; }
};

// Ids count up in layers of a thousand, and each but the last asks into the
// next. So entities alone cannot deadlock.
class Relay : public Entity {
 public:
  using Accepts = Messages<Cargo>;

  Task<absl::StatusOr<Cargo>> On(const Cargo& cargo) {
    const int layer = std::stoi(id()) / 1000;
    if (layer == cargo.numbers(0)) co_return cargo;
    const AnyRef next =
        Sibling(absl::StrCat((layer + 1) * 1000 + ThreadRandom()() % 1000));
    co_return co_await next.Ask<Cargo>(cargo);
  }
};

std::string ToYaml(const Setup& setup, const std::string& journal) {
  std::string yaml = absl::StrCat("journal: {url: 'sqlite:", journal, "'}\n",
                                  setup.more, "\nentities:\n");
  for (int type = 0; type < setup.types; ++type)
    absl::StrAppend(&yaml, "  t", type, ": {", setup.entity, "}\n");
  return yaml;
}

// For each entity type.
std::vector<double> Series(test::Daemon& daemon, const std::string& metric) {
  const auto answer = daemon.Http({"GET", "/metrics"});
  const std::string prefix = absl::StrCat("troupe_sharding_", metric, "{");
  std::vector<double> values;
  if (!answer.ok()) return values;
  for (const absl::string_view line : absl::StrSplit(answer->body, '\n')) {
    if (absl::StartsWith(line, prefix))
      values.push_back(std::stod(std::string(line.substr(line.rfind(' ')))));
  }
  return values;
}

}  // namespace

void Must(bool right, const std::string& otherwise) {
  if (right) return;
  std::cerr << otherwise << "\n";
  std::_Exit(1);
}

void Must(const absl::Status& status) {
  if (!status.ok()) Must(false, status.ToString());
}

Types WideTypes() {
  return Types().Add<Mirror>("Mirror").Add<Diary>("Diary").Add<Relay>("Relay");
}

Stage::Stage(const Setup& setup)
    : types_(setup.types),
      yaml_(ToYaml(setup, folder_.Path("journal.db"))),
      daemons_(yaml_, 2, std::filesystem::read_symlink("/proc/self/exe")) {
  Must(daemons_.Start(), "the daemons did not start: " + daemons_[0].Log());
  member_.emplace(daemons_[0].address(), [&](Config& config, Types& types) {
    types = WideTypes();
    Config loaded =
        LoadConfig(folder_.Write("member.yaml", "name: test\n" + yaml_), types)
            .value();
    config.name = loaded.name;
    config.cluster.min_members = 1;
    config.remote = loaded.remote;
    config.dispatchers = loaded.dispatchers;
    config.entities = loaded.entities;
    for (auto& [name, entity] : config.entities) {
      entity.actor = {};
      entity.options.proxy_only = true;
    }
    shards_ = config.entities.at("t0").options.shards;
  });
  member_->AwaitWhole();
  AwaitBalance();
}

void Stage::AwaitBalance() {
  const int hosts = std::ranges::count_if(daemons_, &test::Daemon::Running);
  const int least_share = shards_ / hosts;
  const auto balanced = [&] {
    double placed = 0;
    for (test::Daemon& daemon : daemons_) {
      if (!daemon.Running()) continue;
      const std::vector<double> held = Series(daemon, "shards");
      if (std::ssize(held) != types_) return false;
      for (const double shards : held) {
        if (shards < least_share) return false;
        placed += shards;
      }
    }
    return placed == shards_ * types_;
  };
  Must(test::Eventually(balanced), "the shards were not balanced");
}

double Stage::Total(const std::string& metric) {
  double total = 0;
  for (test::Daemon& daemon : daemons_) {
    for (const double value : Series(daemon, metric)) total += value;
  }
  return total;
}

}  // namespace troupe::bench
