#ifndef TROUPE_CORE_SRC_DEAD_LETTER_OFFICE_H_
#define TROUPE_CORE_SRC_DEAD_LETTER_OFFICE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "troupe/core/dead_letter.h"
#include "troupe/core/mutex.h"
#include "troupe/core/time.h"

namespace troupe::internal {

class Runtime;

// Counts, logs and publishes dead letters, and fails their asks. Thread-safe.
class DeadLetterOffice {
 public:
  explicit DeadLetterOffice(Runtime& runtime) : runtime_(runtime) {}

  void Report(Message message, std::string recipient, DeadLetterReason reason,
              std::string cause);

  uint64_t Count(DeadLetterReason reason) const {
    return counts_[static_cast<int>(reason)].load(std::memory_order_relaxed);
  }

  // Waits for a line that is being logged, and logs no more. References may
  // outlive whatever the log's sink uses.
  void StopLogging();

 private:
  void Log(const DeadLetter& letter);

  Runtime& runtime_;
  std::array<std::atomic<uint64_t>, kDeadLetterReasons> counts_ = {};

  // A sink may itself cause a dead letter.
  std::recursive_mutex sink_mutex_;
  bool logging_ = true;

  SpinLock log_lock_;
  Instant log_period_end_ ABSL_GUARDED_BY(log_lock_) = Instant::min();
  int logged_ ABSL_GUARDED_BY(log_lock_) = 0;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_DEAD_LETTER_OFFICE_H_
