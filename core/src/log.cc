#include "troupe/core/log.h"

#include <cstdio>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace troupe {
namespace {

void WriteToStandardError(const LogRecord& record) {
  if (record.level < LogLevel::kWarning) return;
  std::fprintf(stderr, "[%s] %.*s: %.*s\n",
               record.level == LogLevel::kError ? "error" : "warning",
               static_cast<int>(record.source.size()), record.source.data(),
               static_cast<int>(record.text.size()), record.text.data());
}

// Keeps users' text from forging log lines or driving a terminal.
std::string EscapeControls(std::string_view text) {
  std::string line;
  for (const char c : text) {
    if (absl::ascii_iscntrl(c)) {
      absl::StrAppend(&line, "\\x", absl::Hex(c, absl::kZeroPad2));
    } else {
      line += c;
    }
  }
  return line;
}

}  // namespace

Logger::Logger(LogSink sink)
    : sink_(sink ? std::move(sink) : WriteToStandardError) {}

void Logger::Write(LogLevel level, std::string_view source,
                   std::string_view text) const {
  sink_({level, EscapeControls(source), EscapeControls(text)});
}

}  // namespace troupe
