// The commands that read a configuration in this process.
#include "node/src/cli/serve.h"

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <future>
#include <thread>

#include "absl/strings/match.h"
#include "node/src/cli/commands.h"
#include "node/src/cli/log.h"
#include "node/src/cli/signals.h"
#include "node/src/config/reference.h"
#include "node/src/text.h"
#include "troupe/node/node.h"

namespace troupe::node {
namespace {

// The usual soft limit of 1,024 is less than a node's connections may need.
void AllowAllFiles() {
  rlimit files;
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// Returns only if the node stopped in full. Otherwise a handler may still be
// running, so that neither the node nor any static object can be destroyed.
void StopOrExit(Node& node, Duration timeout, const Signals& signals) {
  const Instant give_up = BootTime() + timeout + std::chrono::seconds(3);
  std::future<absl::Status> stopped = std::async(std::launch::async, [&] {
    const absl::Status status = node.Stop();
    Signals::Wake();
    return status;
  });
  // Supervisors often send SIGTERM twice, so only SIGINT cuts it short.
  while (stopped.wait_for(std::chrono::milliseconds(1)) !=
         std::future_status::ready) {
    if (signals.Wait(std::chrono::milliseconds(20)) == SIGINT) {
      std::_Exit(Fail(kExitFailed, "interrupted again: exiting at once"));
    }
    if (BootTime() > give_up) {
      std::_Exit(Fail(kExitFailed, "the node did not stop within " +
                                       FormatDuration(timeout) +
                                       ", its drain and shutdown_timeout"));
    }
  }
  const absl::Status status = stopped.get();
  if (!status.ok()) std::_Exit(Fail(kExitFailed, status.message()));
}

int RunCheck(const Arguments& arguments) {
  const auto file = LoadFiles(arguments);
  if (!file.ok()) return Fail(kExitBadInput, file.status().message());
  return Print(PrintConfig(file->config, arguments.types()));
}

// Errors are given the place in the files that they come from.
absl::StatusOr<Changes> ReloadFiles(const Arguments& arguments, Node& node) {
  const absl::StatusOr<ConfigFile> file = LoadFiles(arguments);
  absl::StatusOr<Changes> changes =
      file.ok() ? node.Reload(file->config) : file.status();
  const Logger& log = node.system().log();
  if (changes.ok()) {
    if (changes->empty())
      log.Write(LogLevel::kInfo, "node", "reloaded: nothing has changed");
    return changes;
  }
  const std::string cause = file.ok() ? file->Locate(changes.status())
                                      : std::string(changes.status().message());
  log.Write(LogLevel::kError, "node", "the reload is refused: " + cause);
  return absl::Status(changes.status().code(), cause);
}

int RunNode(const Arguments& arguments) {
  const auto file = LoadFiles(arguments);
  if (!file.ok()) return Fail(kExitBadInput, file.status().message());
  const Config& config = file->config;

  const Signals signals(/*hangup=*/true);
  AllowAllFiles();
  std::promise<absl::Status> ending;
  std::future<absl::Status> end = ending.get_future();
  const auto node = Node::Start(
      config, arguments.types(),
      {.log = StandardErrorLog(config),
       .on_end =
           [&ending](const absl::Status& status) {
             ending.set_value(status);
             Signals::Wake();
           },
       .reload =
           [&arguments](Node& self) { return ReloadFiles(arguments, self); }});
  if (!node.ok()) return Fail(kExitFailed, file->Locate(node.status()));

  const auto ended = [&] {
    return end.wait_for(Duration(0)) == std::future_status::ready;
  };
  // A reload may wait for the cluster, and must not hold up a stop.
  bool reload_wanted = false;
  std::atomic<bool> reloading = false;
  std::jthread reload;
  while (!ended()) {
    const int signal = signals.Wait(std::chrono::hours(1));
    if (signal == SIGTERM || signal == SIGINT) break;
    reload_wanted = reload_wanted || signal == SIGHUP;
    if (!reload_wanted || reloading.exchange(true)) continue;
    reload_wanted = false;
    reload = std::jthread([&] {
      ReloadFiles(arguments, **node).IgnoreError();
      reloading = false;
      Signals::Wake();
    });
  }
  StopOrExit(**node, config.drain + config.shutdown_timeout, signals);
  const absl::Status status = ended() ? end.get() : absl::OkStatus();
  return status.ok() ? kExitOk : Fail(kExitFailed, status.message());
}

}  // namespace

absl::StatusOr<ConfigFile> LoadFiles(const Arguments& arguments) {
  for (const std::string& file : arguments.List("FILE")) {
    if (absl::StrContains(file, '=') && access(file.c_str(), F_OK) != 0)
      return Invalid(Quote(file),
                     " is not a file; put --set before each KEY=VALUE");
  }
  return ConfigFile::Load(arguments.List("FILE"), arguments.types(),
                          arguments.List("--set"));
}

std::vector<Command> ServeCommands() {
  return {
      {.name = "node",
       .summary =
           "Run a node. SIGTERM makes it leave gracefully, and SIGHUP reload.",
       .examples = {"node.yaml --set node.listen=127.0.0.1:2552",
                    "base.yaml production.yaml"},
       .uses = Command::kFiles,
       .run = RunNode},
      {.name = "check",
       .summary = "Validate the files and print the effective settings.",
       .examples = {"node.yaml"},
       .uses = Command::kFiles,
       .run = RunCheck},
      {.name = "reference",
       .summary = "Describe every key of the configuration, in Markdown.",
       .examples = {"| less"},
       .run = [](const Arguments&) { return Print(ReferencePage()); }},
      {.name = "schema",
       .summary = "Print the configuration's JSON Schema, for editors.",
       .examples = {"> troupe.schema.json"},
       .run = [](const Arguments&) { return Print(JsonSchema()); }}};
}

}  // namespace troupe::node
