#include "node/src/cli/log.h"

#include "spdlog/logger.h"
#include "spdlog/sinks/ansicolor_sink.h"

namespace troupe::node {

LogSink StandardErrorLog(const Config& config) {
  const auto logger = std::make_shared<spdlog::logger>(
      config.address(),
      std::make_shared<spdlog::sinks::ansicolor_stderr_sink_mt>());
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

}  // namespace troupe::node
