#include "node/src/cli/log.h"

#include <string>

#include "node/src/cli/library_logs.h"
#include "node/src/json.h"
#include "node/src/text.h"
#include "spdlog/logger.h"
#include "spdlog/sinks/ansicolor_sink.h"
#include "troupe/core/context.h"
#include "troupe/node/telemetry_config.h"

namespace troupe::node {

namespace {

std::string AsText(const LogRecord& record) {
  std::string line =
      std::string(record.source).append(": ").append(record.text);
  if (const TraceContext* trace = CurrentTrace())
    line += " trace_id=" + trace->TraceId();
  return line;
}

// The members that follow the time and the level.
std::string AsJson(const LogRecord& record, const std::string& node) {
  const auto member = [](const char* key, std::string_view text) {
    return absl::StrCat(
        ",\"", key, "\":", JsonString(Printable({text.data(), text.size()})));
  };
  std::string line = member("node", node) +
                     member(record.source.starts_with('/') ? "actor" : "source",
                            record.source) +
                     member("message", record.text);
  if (const TraceContext* trace = CurrentTrace()) {
    line += member("trace_id", trace->TraceId()) +
            member("span_id",
                   absl::StrCat(absl::Hex(trace->span_id, absl::kZeroPad16)));
  }
  return line;
}

}  // namespace

LogSink StandardErrorLog(const Config& config) {
  const bool json =
      config.Section<LogConfig>().format == LogConfig::Format::kJson;
  const auto logger = std::make_shared<spdlog::logger>(
      config.address(),
      std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>());
  logger->set_level(spdlog::level::debug);  // The node filters.
  logger->set_pattern(json
                          ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l"%v})"
                          : "%Y-%m-%dT%H:%M:%S.%eZ %^%-7l%$ %n %v",
                      spdlog::pattern_time_type::utc);
  LogSink sink = [logger, json](const LogRecord& record) {
    constexpr spdlog::level::level_enum kLevels[] = {
        spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
        spdlog::level::err};
    const std::string line =
        json ? AsJson(record, logger->name()) : AsText(record);
    logger->log(kLevels[static_cast<int>(record.level)],
                spdlog::string_view_t(line));
  };
  CaptureLibraryLogs(sink);
  return sink;
}

}  // namespace troupe::node
