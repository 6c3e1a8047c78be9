#ifndef TROUPE_CORE_LOG_H_
#define TROUPE_CORE_LOG_H_

#include <functional>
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

// Writes to a sink. Copyable and thread-safe.
class Logger {
 public:
  // With no sink, warnings and errors go to standard error.
  explicit Logger(LogSink sink = nullptr);

  void Write(LogLevel level, std::string_view source,
             std::string_view text) const;

 private:
  LogSink sink_;
};

}  // namespace troupe

#endif  // TROUPE_CORE_LOG_H_
