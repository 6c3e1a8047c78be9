#ifndef TROUPE_NODE_TELEMETRY_CONFIG_H_
#define TROUPE_NODE_TELEMETRY_CONFIG_H_

#include <map>
#include <string>

#include "troupe/core/log.h"

namespace troupe {

// A section of Config, for `node.log_format` and `node.log_levels`.
struct LogConfig {
  enum class Format { kText, kJson };

  Format format = Format::kText;  // Of the daemon's log.
  // By source, as for Logger::SetLevels. They win over Config::log_level.
  std::map<std::string, LogLevel> levels;
};

// A section of Config, for `tracing`.
struct TracingConfig {
  // The URL of an OTLP/HTTP collector. With none, no span is made.
  std::string endpoint;
  std::map<std::string, std::string> headers;
  // The share of calls with no traceparent that start a trace.
  double sample = 0.01;
};

}  // namespace troupe

#endif  // TROUPE_NODE_TELEMETRY_CONFIG_H_
