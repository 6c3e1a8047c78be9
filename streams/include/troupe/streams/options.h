#ifndef TROUPE_STREAMS_OPTIONS_H_
#define TROUPE_STREAMS_OPTIONS_H_

#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "troupe/core/ref.h"
#include "troupe/core/status_error.h"
#include "troupe/core/supervision.h"
#include "troupe/core/time.h"

namespace troupe::streams {

// Thrown in a stage, this or any StatusError fails the stream with its status.
// Any other exception gives an InternalError.
class StreamError : public StatusError {
 public:
  explicit StreamError(absl::Status status);
};

// Says what follows when an element fails. kResume drops the element, kRestart
// also clears the operator's state, and all else fails the stream.
using Decider = std::function<Directive(const std::exception&)>;

// For the sink ToActor.
struct AckOptions {
  // How many elements may be unanswered. They arrive in order all the same.
  size_t parallelism = 1;
  Duration timeout = kDefaultAskTimeout;
};

struct RunOptions {
  std::string name;        // Of its actor. By default, a generated one.
  std::string dispatcher;  // As in ActorOptions.
  Decider decide;          // For the stages that no Supervise covers.

  // The most elements that a stage works on before it hands them on. A batch
  // starts at 1, and grows only while a whole pass takes some microseconds.
  size_t max_batch = 1024;
};

struct AsyncOptions {
  // How many elements may wait at the boundary. With 0, it is 4 at first and
  // then 16, or two batches for a consumer that is fast enough to take those.
  size_t buffer = 0;

  std::string dispatcher;  // For the stages before the boundary.
};

// What a full buffer does with one more element.
enum class Overflow {
  kBackpressure,  // Makes the producer wait.
  kDropHead,      // Drops the oldest that it holds.
  kDropTail,      // Drops the newest that it holds.
  kDropBuffer,    // Drops all that it holds.
  kDropNew,       // Drops the one that arrives.
  kFail,          // Fails the stream with ResourceExhausted.
};

// A token bucket, which starts full.
struct Rate {
  size_t elements = 1;
  Duration per = std::chrono::seconds(1);
  size_t burst = 0;  // The size of the bucket. 0 means `elements`.
  // Whether to fail with ResourceExhausted, instead of delaying.
  bool enforce = false;
};

struct RestartOptions {
  Backoff backoff;
  // As in Supervision. Past the limit, the stream ends as the last attempt did.
  std::optional<int> max_restarts;
  Duration within = kForever;
  // Whether to restart after completion too, and not only after a failure.
  bool on_completion = false;
};

}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_OPTIONS_H_
