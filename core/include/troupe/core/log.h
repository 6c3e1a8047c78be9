#ifndef TROUPE_CORE_LOG_H_
#define TROUPE_CORE_LOG_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace troupe {

enum class LogLevel { kDebug, kInfo, kWarning, kError };

// The views last only for the call to the sink.
struct LogRecord {
  LogLevel level;
  std::string_view source;  // An actor's path, or a module such as "cluster".
  std::string_view text;    // One line: control characters are escaped.
};

// Called from any thread, at times from several at once.
using LogSink = std::function<void(const LogRecord&)>;

// Writes to a sink. Thread-safe. Its copies share their levels.
class Logger {
 public:
  // With no sink, warnings and errors go to standard error.
  explicit Logger(LogSink sink = nullptr);

  void Write(LogLevel level, std::string_view source,
             std::string_view text) const;

  // Drops the records below `level`. A key of `by_source`, such as "cluster" or
  // "/user/shop", sets another level for that source and the paths below it.
  // Until this is called, the sink gets every record.
  void SetLevels(LogLevel level,
                 std::map<std::string, LogLevel> by_source = {}) const;
  bool Enabled(LogLevel level, std::string_view source) const;

 private:
  struct Levels;

  LogSink sink_;
  std::shared_ptr<Levels> levels_;
};

}  // namespace troupe

#endif  // TROUPE_CORE_LOG_H_
