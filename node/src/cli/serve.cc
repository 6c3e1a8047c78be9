// The commands that read a configuration in this process.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <future>

#include "node/src/cli/commands.h"
#include "node/src/cli/signals.h"
#include "node/src/config/load.h"
#include "node/src/text.h"
#include "spdlog/logger.h"
#include "spdlog/sinks/ansicolor_sink.h"
#include "troupe/node/node.h"

namespace troupe::node {
namespace {

LogSink StandardErrorLog(const std::string& address) {
  const auto logger = std::make_shared<spdlog::logger>(
      address, std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>());
  logger->set_level(spdlog::level::debug);  // The node filters.
  logger->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%-7l%$ %n %v",
                      spdlog::pattern_time_type::utc);
  return [logger](const LogRecord& record) {
    constexpr spdlog::level::level_enum kLevels[] = {
        spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
        spdlog::level::err};
    const std::string line =
        std::string(record.source).append(": ").append(record.text);
    logger->log(kLevels[static_cast<int>(record.level)],
                spdlog::string_view_t(line));
  };
}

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
                                       ", its shutdown_timeout"));
    }
  }
  const absl::Status status = stopped.get();
  if (!status.ok()) std::_Exit(Fail(kExitFailed, status.message()));
}

}  // namespace

int RunCheck(const Arguments& arguments, const Types& types) {
  const auto config = LoadConfig(arguments.file, types, arguments.overrides);
  if (!config.ok()) return Fail(kExitBadInput, config.status().message());
  return Print(PrintConfig(*config, types));
}

int RunNode(const Arguments& arguments, const Types& types) {
  const auto file =
      ConfigFile::Load(arguments.file, types, arguments.overrides);
  if (!file.ok()) return Fail(kExitBadInput, file.status().message());
  const Config& config = file->config;

  const Signals signals;
  AllowAllFiles();
  std::promise<absl::Status> ending;
  std::future<absl::Status> end = ending.get_future();
  const auto node =
      Node::Start(config, types,
                  {.log = StandardErrorLog(config.address()),
                   .on_end = [&ending](const absl::Status& status) {
                     ending.set_value(status);
                     Signals::Wake();
                   }});
  if (!node.ok()) return Fail(kExitFailed, file->Locate(node.status()));

  const auto ended = [&] {
    return end.wait_for(Duration(0)) == std::future_status::ready;
  };
  while (!ended() && signals.Wait(std::chrono::hours(1)) == 0) {
  }
  StopOrExit(**node, config.shutdown_timeout, signals);
  const absl::Status status = ended() ? end.get() : absl::OkStatus();
  return status.ok() ? kExitOk : Fail(kExitFailed, status.message());
}

}  // namespace troupe::node
