#ifndef TROUPE_REMOTE_INTERNAL_RENEWED_H_
#define TROUPE_REMOTE_INTERNAL_RENEWED_H_

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "troupe/core/log.h"
#include "troupe/core/mutex.h"
#include "troupe/core/time.h"

namespace troupe {

// The text of a certificate, key or token file, of at most 1 MiB.
absl::StatusOr<std::string> ReadCredentialFile(const std::string& path);

// Credentials from files that may be replaced while they are in use. Files that
// are missing, half written or wrong leave the last good value in force.
// Thread-safe.
template <class T>
class Renewed {
 public:
  using Read = std::function<absl::StatusOr<T>()>;

  // `what` is for the log.
  static absl::StatusOr<std::shared_ptr<Renewed>> Open(std::string what,
                                                       Read read,
                                                       const Logger& log) {
    absl::StatusOr<T> first = read();
    if (!first.ok()) return first.status();
    return std::shared_ptr<Renewed>(
        new Renewed(std::move(what), std::move(read), log, *std::move(first)));
  }

  // Reads the files if a second has passed since it last did. The pointer is
  // the same for as long as the value is.
  std::shared_ptr<const T> Get() {
    Lock lock(mutex_);
    if (BootTime() - read_at_ < std::chrono::seconds(1)) return value_;
    absl::StatusOr<T> fresh = read_();
    read_at_ = BootTime();
    if (fresh.ok() && *fresh != *value_) {
      value_ = std::make_shared<const T>(*fresh);
      log_.Write(LogLevel::kInfo, "security", "renewed " + what_);
    } else if (!fresh.ok() && fresh.status() != last_read_) {
      log_.Write(
          LogLevel::kWarning, "security",
          absl::StrCat("cannot renew ", what_, ": ", fresh.status().message()));
    }
    last_read_ = fresh.status();
    return value_;
  }

 private:
  Renewed(std::string what, Read read, const Logger& log, T first)
      : what_(std::move(what)),
        read_(std::move(read)),
        log_(log),
        value_(std::make_shared<const T>(std::move(first))) {}

  const std::string what_;
  const Read read_;
  const Logger log_;
  Mutex mutex_;
  std::shared_ptr<const T> value_ ABSL_GUARDED_BY(mutex_);
  Instant read_at_ ABSL_GUARDED_BY(mutex_) = BootTime();
  absl::Status last_read_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace troupe

#endif  // TROUPE_REMOTE_INTERNAL_RENEWED_H_
