// `troupe up`: a local cluster of child processes, from one file.
#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/str_join.h"
#include "node/src/cli/client.h"
#include "node/src/cli/commands.h"
#include "node/src/cli/process.h"
#include "node/src/cli/signals.h"
#include "node/src/cli/wait.h"
#include "node/src/journal/url.h"
#include "node/src/json.h"
#include "troupe/node/config.h"
#include "troupe/node/journal_config.h"
#include "troupe/node/security_config.h"

namespace troupe::node {
namespace {

namespace fs = std::filesystem;

struct Child {
  std::vector<std::string> overrides;
  Config config;
  std::unique_ptr<Process> process;  // Null once its end has been reported.
};

// The address `steps` ports further on.
std::string Shift(const std::string& address, int steps) {
  HostPort shifted = *ParseAddress(address);
  shifted.port += steps;
  return shifted.ToString();
}

// What makes node `index` of `count` differ from the file.
std::vector<std::string> Differences(const Config& base, int index, int count) {
  std::vector<std::string> seeds;
  for (int i = 0; i < std::min(count, 3); ++i) {
    seeds.push_back(JsonString(Shift(base.address(), i)));
  }
  const int port = ParseAddress(base.listen)->port;
  fs::path data = base.cluster.data_dir;
  if (data.filename() == absl::StrCat(port)) data = data.parent_path();
  std::vector<std::string> overrides = {
      absl::StrCat("cluster.seeds=[", absl::StrJoin(seeds, ", "), "]"),
      absl::StrCat("node.data_dir=", data.string(), "/", port + index)};
  if (base.Section<JournalConfig>().url.empty()) {
    overrides.push_back("journal.url=" + JsonString(SqliteUrlIn(data)));
  }
  for (const auto& [key, address] : {std::pair("node.listen=", base.listen),
                                     {"node.advertise=", base.advertise},
                                     {"node.http=", base.http}}) {
    if (!address.empty()) overrides.push_back(key + Shift(address, index));
  }
  return overrides;
}

absl::StatusOr<std::vector<Child>> Plan(const Arguments& arguments) {
  const std::vector<std::string> files = arguments.List("FILE");
  const Types& types = arguments.types();
  const int nodes = arguments.Integer("--nodes").value_or(3);
  const auto base = LoadLayers(files, types, arguments.List("--set"));
  if (!base.ok()) return base.status();
  if (!base->cluster.seed_dns.empty()) {
    return Invalid("`up` chooses the seeds itself: remove cluster.seed_dns");
  }
  if (base->cluster.min_members > nodes) {
    return Invalid("cluster.min_members is ", base->cluster.min_members,
                   ", so ", nodes, " nodes would never serve");
  }
  if (!base->http.empty() &&
      std::abs(ParseAddress(base->http)->port -
               ParseAddress(base->listen)->port) < nodes) {
    return Invalid(
        "each node takes the next port, so node.listen and "
        "node.http must be at least ",
        nodes, " ports apart");
  }
  std::vector<Child> children;
  for (int i = 0; i < nodes; ++i) {
    std::vector<std::string> overrides = arguments.List("--set");
    for (std::string& difference : Differences(*base, i, nodes)) {
      overrides.push_back(std::move(difference));
    }
    auto config = LoadLayers(files, types, overrides);
    if (!config.ok()) return config.status();
    children.push_back({std::move(overrides), *std::move(config)});
  }
  return children;
}

absl::Status Start(Child& child, const std::vector<std::string>& files) {
  // By its real name, which is what ps then shows.
  std::error_code error;
  std::vector<std::string> command = {fs::read_symlink("/proc/self/exe", error),
                                      "node"};
  command.insert(command.end(), files.begin(), files.end());
  if (error) return absl::InternalError("/proc/self/exe: " + error.message());
  for (const std::string& assignment : child.overrides) {
    command.insert(command.end(), {"--set", assignment});
  }
  auto process = Process::Start({.command = command, .orphan_signal = SIGTERM});
  if (process.ok()) child.process = std::move(*process);
  return process.status();
}

// Whether the node serves, and sees `count` members that do.
bool IsUp(const Child& child, size_t count) {
  const auto client =
      Client::Connect(*ParseAddress(child.config.listen),
                      {.tls = child.config.Section<SecurityConfig>().tls});
  return client.ok() &&
         std::cmp_greater_equal(MembersUp(**client).value_or(0), count);
}

// Reports the children that have ended. False if any failed.
bool Reap(std::vector<Child>& children) {
  bool clean = true;
  for (Child& child : children) {
    const auto code = child.process ? child.process->Wait({}) : std::nullopt;
    if (!code) continue;
    child.process = nullptr;
    clean = clean && *code == 0;
    Note(absl::StrCat("The node at ", child.config.listen,
                      " has exited with code ", *code, "."));
  }
  return clean;
}

size_t Running(const std::vector<Child>& children) {
  return std::count_if(children.begin(), children.end(),
                       [](const Child& child) { return child.process.get(); });
}

void Announce(const std::vector<Child>& children) {
  Table table = {{"NODE", "HTTP", "PID"}};
  for (const Child& child : children) {
    table.push_back({child.config.listen, child.config.http,
                     absl::StrCat(child.process->pid())});
  }
  Print(FormatTable(std::move(table)) +
        "The cluster is up. Ctrl-C stops it.\n");
}

// Returns when it is time to stop: true on request, false after a failure.
bool Supervise(std::vector<Child>& children, const Signals& signals) {
  for (size_t up = 0; up < children.size();) {
    Reap(children);
    if (Running(children) < children.size()) return false;
    if (IsUp(children[up], children.size())) {
      ++up;
    } else if (signals.Wait(kLookAgain) != 0) {
      return true;
    }
  }
  Announce(children);
  // From here on a node may be killed to see what happens. The rest go on.
  bool clean = true;
  while (Running(children) > 0) {
    if (signals.Wait(std::chrono::hours(1)) != 0) return true;
    clean = Reap(children);
  }
  return clean;
}

int RunUp(const Arguments& arguments) {
  absl::StatusOr<std::vector<Child>> children = Plan(arguments);
  if (!children.ok()) return Fail(kExitBadInput, children.status().message());
  const Signals signals;
  for (Child& child : *children) {
    const absl::Status status = Start(child, arguments.List("FILE"));
    if (!status.ok()) return Fail(kExitFailed, status.message());
  }
  bool clean = Supervise(*children, signals);

  for (int signal = SIGTERM; Running(*children) > 0;
       signal = signals.Wait(std::chrono::milliseconds(100))) {
    for (const Child& child : *children) {
      if (child.process && signal != 0) child.process->Signal(signal);
    }
    clean = Reap(*children) && clean;
  }
  return clean ? kExitOk : kExitFailed;
}

}  // namespace

Command UpCommand() {
  return {.name = "up",
          .summary = "Run a local cluster, one process for each node.",
          .examples = {"node.yaml --nodes 3"},
          .uses = Command::kFiles,
          .options = {{.name = "--nodes",
                       .doc = "How many; 3 by default",
                       .kind = Option::kInteger,
                       .min = 1,
                       .max = 100}},
          .run = RunUp};
}

}  // namespace troupe::node
