#include "node/src/cli/library_logs.h"

#include <string>
#include <string_view>

#include "google/protobuf/stubs/common.h"
#include "grpc/support/log.h"
#include "grpcpp/version_info.h"

// Protobuf logs through Abseil from release 22 on, and gRPC from 1.65.
#if GOOGLE_PROTOBUF_VERSION >= 4022000
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/internal/globals.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/match.h"
#endif

namespace troupe::node {
namespace {

// Never destroyed, since the libraries' threads outlive main.
const Logger* logger = nullptr;

// Their errors are seldom the node's, and their news is detail.
void Write(std::string_view source, bool trouble, std::string_view text) {
  logger->Write(trouble ? LogLevel::kWarning : LogLevel::kDebug, source, text);
}

#if GOOGLE_PROTOBUF_VERSION >= 4022000
class AbseilSink final : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    const absl::string_view file = entry.source_filename();
    const bool trouble = entry.log_severity() > absl::LogSeverity::kInfo;
    const std::string text(entry.text_message());
    if (absl::StrContains(file, "google/protobuf/")) {
      Write("protobuf", trouble, text);
    } else if (absl::StrContains(file, "src/core/") ||
               absl::StrContains(file, "src/cpp/")) {
      Write("grpc", trouble, text);
    } else {  // The user's own code.
      logger->Write(trouble ? LogLevel::kWarning : LogLevel::kInfo, "abseil",
                    text);
    }
  }
};
#endif

}  // namespace

void CaptureLibraryLogs(const LogSink& sink) {
  if (logger != nullptr) return;
  logger = new Logger(sink);
#if GRPC_CPP_VERSION_MINOR < 65
  gpr_set_log_function([](gpr_log_func_args* line) {
    Write("grpc", line->severity == GPR_LOG_SEVERITY_ERROR, line->message);
  });
#endif
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  // A user's main may have done it, and a second time is fatal.
  if (!absl::log_internal::IsInitialized()) absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new AbseilSink);
#else
  google::protobuf::SetLogHandler([](google::protobuf::LogLevel, const char*,
                                     int, const std::string& text) {
    Write("protobuf", /*trouble=*/true, text);
  });
#endif
}

}  // namespace troupe::node
