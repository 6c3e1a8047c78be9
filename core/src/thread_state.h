#ifndef TROUPE_CORE_SRC_THREAD_STATE_H_
#define TROUPE_CORE_SRC_THREAD_STATE_H_

#include <atomic>
#include <cstdint>
#include <utility>

#include "core/src/tally.h"

namespace troupe::internal {

class Carrier;
class Cell;
class Runtime;
class Worker;
struct Delivery;

// What this thread is doing.
struct ThreadState {
  // The running actor. Atomic only because the patrol reads it.
  std::atomic<Cell*> cell = nullptr;
  // The message that it is handling, or null in a hook.
  Delivery* delivery = nullptr;
  // The context of that message or of a TraceScope, if there is one.
  Carrier* ambient = nullptr;
  Worker* worker = nullptr;
  // The manual system that this thread made.
  Runtime* manual = nullptr;
  // How long congested receivers have asked this thread to wait.
  uint32_t delay_us = 0;
  // Whether it is inside a callback that must not block.
  bool in_callback = false;
  Tally tally;

  Cell* running() const { return cell.load(std::memory_order_relaxed); }
  void set_running(Cell* running) {
    cell.store(running, std::memory_order_release);
  }
};

inline constinit thread_local ThreadState this_thread;

// Sets the thread's ambient context for a scope.
class AmbientScope {
 public:
  explicit AmbientScope(Carrier* ambient)
      : outer_(std::exchange(this_thread.ambient, ambient)) {}
  ~AmbientScope() { this_thread.ambient = outer_; }

 private:
  Carrier* const outer_;
};

// Runs a callback as no actor, whichever actor's send set it off.
class CallbackScope {
 public:
  CallbackScope() {
    this_thread.set_running(nullptr);
    this_thread.in_callback = true;
  }
  ~CallbackScope() {
    this_thread.set_running(cell_);
    this_thread.in_callback = in_callback_;
  }

 private:
  Cell* const cell_ = this_thread.running();
  const bool in_callback_ = this_thread.in_callback;
  const AmbientScope no_context_{nullptr};
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_THREAD_STATE_H_
