// For modules that run a family of actors, as sharding runs entities.
#ifndef TROUPE_CORE_HOST_H_
#define TROUPE_CORE_HOST_H_

#include <atomic>
#include <exception>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "troupe/core/mutex.h"
#include "troupe/core/props.h"
#include "troupe/core/ref.h"
#include "troupe/core/time.h"

namespace troupe {

// Actors behind a gate are constructed, start handlers and resume them only
// while it is open. Their mail waits meanwhile, and Stop still works. It starts
// closed. Thread-safe.
class Gate {
 public:
  // Opens it until `deadline` on BootTime. A past one closes it.
  void OpenUntil(Instant deadline);

  bool IsOpen() const {
    return BootTime() < deadline_.load(std::memory_order_acquire);
  }

  // If it is closed, returns true and calls `wake` when it next opens.
  bool WaitIfClosed(absl::AnyInvocable<void()> wake);

 private:
  std::atomic<Instant> deadline_ = Instant::min();
  Mutex mutex_;
  std::vector<absl::AnyInvocable<void()>> waiting_ ABSL_GUARDED_BY(mutex_);
};

// Each of its actors holds a reference to it, until OnStopped has returned.
class Host : public RefCounted {
 public:
  // Null if its actors need none.
  Gate* gate() const { return gate_.get(); }

  // Starts a child of the local actor `parent`, which supervises it as any
  // other. Any thread may call it, also under a lock: it runs no actor and
  // calls nothing back. It fails if the name is taken or the parent is
  // stopping.
  absl::StatusOr<AnyRef> Spawn(const AnyRef& parent, Props props,
                               std::string_view name);

  // The host of the running actor, or null.
  static Host* Current();

  // Runs in an actor that has stopped: its instance is destroyed and its name
  // is free, but it still accepts mail. `take_mail` gives all that it has not
  // handled, in order. What is not taken becomes dead letters.
  virtual void OnStopped(
      const AnyRef& actor,
      absl::FunctionRef<std::vector<Message>()> take_mail) = 0;

 protected:
  explicit Host(std::shared_ptr<Gate> gate) : gate_(std::move(gate)) {}

 private:
  const std::shared_ptr<Gate> gate_;
};

// Runs `visit` in a local actor, in its turn like a message, behind the actor's
// gate and any suspended handler. It is never refused. If the actor stops
// first, `visit` is destroyed without being called.
void Visit(const AnyRef& actor, absl::AnyInvocable<void(Actor&)> visit);

// Settles a failure whose supervisor said kDefer. kRestart also restarts an
// actor that is running, and kEscalate stops it. Any thread may call it.
void ApplyDirective(const AnyRef& local_actor, Directive directive,
                    std::exception_ptr cause);

// For the running actor. It handles nothing more, even with restart_on_stop.
void StopCurrentActor();

// Whether a coroutine of the running actor, other than the caller, is
// unfinished.
bool HasSuspendedHandlers();

// The running actor, or an empty reference.
AnyRef CurrentActor();

// The last segment of a local actor's path.
std::string NameOf(const AnyRef& actor);

}  // namespace troupe

#endif  // TROUPE_CORE_HOST_H_
