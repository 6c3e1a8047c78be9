#include "troupe/core/log.h"

#include <cstdio>
#include <string>
#include <utility>

#include "troupe/core/internal/utf8.h"
#include "troupe/core/mutex.h"

namespace troupe {
namespace {

void WriteToStandardError(const LogRecord& record) {
  if (record.level < LogLevel::kWarning) return;
  std::fprintf(stderr, "[%s] %.*s: %.*s\n",
               record.level == LogLevel::kError ? "error" : "warning",
               static_cast<int>(record.source.size()), record.source.data(),
               static_cast<int>(record.text.size()), record.text.data());
}

}  // namespace

struct Logger::Levels {
  SpinLock lock;
  LogLevel usual ABSL_GUARDED_BY(lock) = LogLevel::kDebug;
  std::map<std::string, LogLevel, std::less<>> by_source ABSL_GUARDED_BY(lock);
};

Logger::Logger(LogSink sink)
    : sink_(sink ? std::move(sink) : WriteToStandardError),
      levels_(std::make_shared<Levels>()) {}

void Logger::SetLevels(LogLevel level,
                       std::map<std::string, LogLevel> by_source) const {
  Lock lock(levels_->lock);
  levels_->usual = level;
  levels_->by_source.clear();
  levels_->by_source.merge(by_source);
}

bool Logger::Enabled(LogLevel level, std::string_view source) const {
  Lock lock(levels_->lock);
  for (size_t end = source.size(); end != source.npos;
       end = source.rfind('/')) {
    source = source.substr(0, end);
    const auto found = levels_->by_source.find(source);
    if (found != levels_->by_source.end()) return level >= found->second;
  }
  return level >= levels_->usual;
}

void Logger::Write(LogLevel level, std::string_view source,
                   std::string_view text) const {
  if (!Enabled(level, source)) return;
  sink_({level, internal::Printable(source), internal::Printable(text)});
}

}  // namespace troupe
