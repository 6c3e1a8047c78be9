#ifndef TROUPE_CORE_SUPERVISION_H_
#define TROUPE_CORE_SUPERVISION_H_

#include <chrono>
#include <exception>
#include <functional>
#include <optional>
#include <stdexcept>

#include "troupe/core/time.h"

namespace troupe {

// What becomes of an actor that has failed.
enum class Directive {
  kResume,    // It keeps its state, and goes on to the next message.
  kRestart,   // A new instance takes over the mailbox.
  kStop,      // It stops for good.
  kEscalate,  // Its parent fails with the same cause. At the top, it stops.
  kDefer,     // It waits, with its mail, for ApplyDirective.
};

// A constructor, PreStart or PostRestart threw.
class StartError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The actor received Kill.
class KilledError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The actor watched another, and had no handler for Terminated.
class DeathPactError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Restart n, from 0, waits min(max, min * 2^n) * (1 + random[0, 1) * jitter).
// The count starts again once an instance has lived for `min`. Mail waits
// meanwhile.
struct Backoff {
  Duration min = std::chrono::milliseconds(100);
  Duration max = std::chrono::seconds(30);
  double jitter = 0.2;
};

struct Supervision {
  // Runs in the parent. If unset, the three errors above stop the actor and all
  // others restart it; with a backoff, a StartError restarts it too.
  std::function<Directive(const std::exception&)> decide;

  // Whether a restart or a stop applies to all the siblings as well.
  bool all_for_one = false;

  // One restart more than this stops the actor instead. The window opens at a
  // failure and lasts for `within`.
  std::optional<int> max_restarts;
  Duration within = kForever;

  std::optional<Backoff> backoff;
};

}  // namespace troupe

#endif  // TROUPE_CORE_SUPERVISION_H_
