#ifndef TROUPE_CORE_SRC_CELL_EXTRAS_H_
#define TROUPE_CORE_SRC_CELL_EXTRAS_H_

#include <atomic>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/src/blocking_call.h"
#include "core/src/cell.h"
#include "core/src/priority_queue.h"
#include "core/src/router.h"
#include "troupe/core/interceptor.h"
#include "troupe/core/internal/restart_history.h"
#include "troupe/core/timer.h"

namespace troupe::internal {

using AnonymousChildren = absl::flat_hash_map<uintptr_t, Cell*>;

// Hashes and compares named cells, and looks them up by name.
struct ByName {
  using is_transparent = void;

  static std::string_view Of(std::string_view name) { return name; }
  static std::string_view Of(const Cell* cell) { return cell->given_name(); }

  size_t operator()(auto key) const { return absl::HashOf(Of(key)); }
  bool operator()(auto left, auto right) const { return Of(left) == Of(right); }
};

struct KeyedTimer {
  ~KeyedTimer() { timer.Cancel(); }

  Message message;
  Duration delay;
  Repeat repeat;
  Instant due;
  uint64_t generation;
  Timer timer;
};

// The parts of a cell that most actors never use, made on first use.
struct CellExtras {
  // Set before the cell starts. Null for the defaults.
  std::shared_ptr<const ActorOptions> options;
  std::unique_ptr<Router> router;

  // For any thread.
  std::atomic<size_t> places_taken = 0;  // In a bounded mailbox.
  std::atomic<size_t> held_count = 0;
  // Whether it takes no mail just now, and whether a failure is the reason.
  std::atomic<bool> stalled = false;
  std::atomic<bool> down = false;

  // The cell's lock guards these.
  absl::flat_hash_set<Cell*, ByName, ByName> named_children;
  // The other children, by `name_`. Null until one of many is looked up.
  std::unique_ptr<AnonymousChildren> anonymous_children;
  absl::flat_hash_set<AnyRef> watchers;

  // For the parent's turn.
  RestartHistory restarts;

  // The rest is for the cell's own turn.

  // Mail that has left the mailbox. `held` goes first.
  MessageQueue held;
  PriorityQueue prioritized;
  // Resume signals that came while handlers could not run.
  MessageQueue parked;
  MessageQueue stash;
  bool waiting_for_gate = false;
  bool throttled = false;
  int blocking_calls = 0;
  // See Cell::InConstructor.
  std::vector<Task<>> early_tasks;
  std::vector<std::unique_ptr<BlockingCall>> early_calls;

  Interceptor* interceptor = nullptr;
  bool stop_put_off = false;  // Until the mail before it has been handled.

  std::vector<RefPtr<Behavior>> behaviors;
  absl::flat_hash_map<AnyRef, Message> watched;

  std::map<std::string, KeyedTimer, std::less<>> timers;
  uint64_t last_generation = 0;
  struct Idleness {
    Duration limit;
    Instant since;
    bool interrupted = false;  // `since` moves when the handler has ended.
    uint64_t generation;
    Timer timer;
  };
  std::unique_ptr<Idleness> idleness;

  std::unique_ptr<Supervision> child_supervision;
  Cause cause;         // Of the restart that is under way.
  Cause last_failure;  // Outlasts the catch block that made it.
  Timer backoff;
  bool backing_off = false;
  std::vector<AnyRef> escalated;  // Children that share its fate.
};

inline Interceptor* Cell::interceptor() const {
  const CellExtras* more = extras_if_any();
  return more != nullptr ? more->interceptor : nullptr;
}

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_CELL_EXTRAS_H_
