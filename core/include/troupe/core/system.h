#ifndef TROUPE_CORE_SYSTEM_H_
#define TROUPE_CORE_SYSTEM_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "troupe/core/actor.h"
#include "troupe/core/coordinated_shutdown.h"
#include "troupe/core/dead_letter.h"
#include "troupe/core/event_bus.h"
#include "troupe/core/log.h"
#include "troupe/core/poller.h"
#include "troupe/core/ref.h"
#include "troupe/core/spawner.h"
#include "troupe/core/system_options.h"
#include "troupe/core/time.h"
#include "troupe/core/timer.h"

namespace troupe {

class Metrics;

namespace internal {
class Runtime;
}  // namespace internal

// A tree of actors and the threads that run them. Spawn puts actors under
// /user. Thread-safe.
class ActorSystem : public Spawner {
 public:
  explicit ActorSystem(SystemOptions options = {});
  ActorSystem(const ActorSystem&) = delete;
  ActorSystem& operator=(const ActorSystem&) = delete;
  // Shuts down, and waits for as long as that takes.
  ~ActorSystem();

  const std::string& name() const;
  EventBus& events() const;
  const Logger& log() const;
  CoordinatedShutdown& coordinated_shutdown() const;
  Metrics& metrics() const;  // See metrics.h.

  // Finds "/user/a/b", a path that a module has mounted, or, on a node, a
  // troupe:// URI. A remote path is not checked: it reaches whichever actor is
  // there when a message arrives.
  absl::StatusOr<AnyRef> Resolve(std::string_view path) const;

  // Names this very actor for other nodes: troupe://NAME@HOST:PORT/PATH#ID.
  std::string Uri(const AnyRef& ref) const;

  // The reverse of Uri. If the actor is gone, messages become dead letters.
  AnyRef FromUri(std::string_view uri) const;

  // Virtual in a manual system.
  Instant Now() const;

  // Call `run` on the timer thread, never early, to the millisecond. It must be
  // quick and not throw: tell an actor. Shutdown cancels them.
  Timer After(Duration delay, absl::AnyInvocable<void()> run) const;
  Timer Every(Duration interval, absl::AnyInvocable<void()> run) const;

  // How many there have been.
  uint64_t DeadLetters(DeadLetterReason reason) const;
  uint64_t DeadLetters() const;

  // Runs the coordinated shutdown, whose phases have their own timeouts. Then
  // stops /user, /system and the threads, and fails the asks that are left. If
  // that takes longer than `timeout`, the error names the actors that hold it
  // up, and they go on stopping. Only the first call reports the tasks' errors,
  // and stops no actor if a phase ended the run. Not to be called from an
  // actor.
  absl::Status Shutdown(Duration timeout = std::chrono::seconds(10));

  // For a manual system: runs actors until none has mail.
  void RunUntilIdle();
  // For a manual system: moves the clock, running actors after each timer.
  void AdvanceTime(Duration duration);

  // The rest is for modules that extend the runtime.

  // Starts an actor under /system.
  absl::StatusOr<AnyRef> SpawnSystem(Props props, std::string_view name);

  // Starts an actor under /remote, for another node. It stops with /user.
  absl::StatusOr<AnyRef> SpawnRemote(Props props, std::string_view name);

  // A handle that stays safe to use after this object has shut down and gone.
  std::shared_ptr<ActorSystem> Share() const;

  // Counts, logs and publishes it, and fails its ask as not delivered.
  Receipt ReportDeadLetter(Message message, std::string_view recipient,
                           DeadLetterReason reason,
                           std::string_view cause) const;

  // Whether a queue that holds this many bytes should refuse more, because the
  // node is over its memory budget.
  bool OverBudget(size_t queued_bytes) const;

  // Hands the paths that start with `prefix` to `resolve`, which gets the whole
  // path, on any thread. A null one unmounts, without waiting for calls.
  using Resolver = std::function<absl::StatusOr<AnyRef>(std::string_view path)>;
  void Mount(std::string prefix, Resolver resolve);

  // A spawn with an ActorOptions::node calls `deploy`, on the spawning thread,
  // and starts the Props that it gives: those of a local stand-in. Null unsets.
  using RemoteDeployer = std::function<absl::StatusOr<Props>(
      const Props&, const std::string& node)>;
  void SetRemoteDeployer(RemoteDeployer deploy);

  // Sets the "troupe://NAME@HOST:PORT" that Uri adds and Resolve strips.
  void SetUriPrefix(std::string prefix);

  // Runs `work` on the shared pool, after what the calling worker has queued.
  // The caller keeps it alive. After shutdown it runs at once.
  void Post(Runnable* work) const;

  // Null removes the poller, and waits until no worker is inside it.
  void SetPoller(Poller* poller);

  internal::Runtime& runtime() const { return *runtime_; }

 private:
  friend class internal::Runtime;

  ActorSystem(internal::Runtime* runtime, bool owner);

  internal::Runtime* const runtime_;
  const bool owner_;
};

}  // namespace troupe

#endif  // TROUPE_CORE_SYSTEM_H_
