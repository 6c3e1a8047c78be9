// One file that a test and all its daemons append to. The kernel orders their
// writes, so the file is one history, and a killed process loses none of it.
#ifndef TROUPE_TESTS_SYSTEM_FAULTS_TRACE_H_
#define TROUPE_TESTS_SYSTEM_FAULTS_TRACE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "troupe/core/time.h"

namespace troupe::test {

// The environment variable that gives a daemon the file's path.
inline constexpr char kTraceVariable[] = "TROUPE_TRACE";

// The load goes to entities of type "ledger" and "relay", with ids from 0. The
// last ledger is a singleton instead.
inline constexpr uint32_t kLedgers = 64;
inline constexpr uint32_t kRelays = 8;

// A size that divides a page keeps a write whole if its process is killed.
struct alignas(64) Event {
  enum class Kind : uint32_t {
    // About a numbered message. The first two are written before it is sent.
    kTold,
    kAsked,
    kHandled,  // As its handler starts.
    kDeadLetter,
    // How an ask ended.
    kAnswered,
    kNotDelivered,
    kOutcomeUnknown,

    // A node saw a member become unreachable or be removed.
    kSuspected,

    // From the test, about the process `pid`.
    kFault,    // It is about to be killed, paused or cut off.
    kEnding,   // It is about to stop gracefully, along with all others.
    kResumed,  // It was paused, and is about to go on.
    // From the test: the cluster is over all faults so far.
    kRecovered,
  };

  Kind kind;
  int32_t pid = 0;
  int32_t thread = 0;
  uint32_t ledger = 0;
  uint64_t sender = 0;
  uint64_t number = 0;
  uint64_t instance = 0;  // For kHandled: which object of that ledger.
  uint64_t count = 0;     // For kHandled: its tally, with this message.
  Instant time;
};
static_assert(sizeof(Event) == 64);

class Trace {
 public:
  explicit Trace(const std::string& path);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  // Fills in the thread, the time and, if unset, the process. Thread-safe.
  void Append(Event event) const;

  // All that has been appended so far. Not thread-safe.
  const std::vector<Event>& Read();

 private:
  const int file_;
  std::vector<Event> events_;
};

}  // namespace troupe::test

#endif  // TROUPE_TESTS_SYSTEM_FAULTS_TRACE_H_
