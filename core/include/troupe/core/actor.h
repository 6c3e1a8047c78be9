#ifndef TROUPE_CORE_ACTOR_H_
#define TROUPE_CORE_ACTOR_H_

#include <coroutine>
#include <exception>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "troupe/core/future.h"
#include "troupe/core/internal/handler.h"
#include "troupe/core/log.h"
#include "troupe/core/outcome.h"
#include "troupe/core/props.h"
#include "troupe/core/ref.h"
#include "troupe/core/router.h"
#include "troupe/core/spawner.h"
#include "troupe/core/supervision.h"
#include "troupe/core/task.h"
#include "troupe/core/time.h"

namespace troupe {

// Sent to an actor after each idle period: see Actor::SetReceiveTimeout.
struct ReceiveTimeout {};

// Whether and how a timer repeats.
enum class Repeat {
  kNever,
  kFixedDelay,  // The next wait starts when a tick is taken from the mailbox.
  kFixedRate,   // Late ticks are made up for.
};

// The base class of every actor.
//
//   class Counter : public troupe::Actor {
//    public:
//     using Accepts = troupe::Messages<Add, Get>;
//     void On(const Add& add) { total_ += add.amount; }
//     Count On(const Get&) { return {total_}; }
//    private:
//     int64_t total_ = 0;
//   };
//
// A handler takes its message by const reference or by value, and returns:
// - a value, which is the reply;
// - absl::StatusOr or Status, whose error reaches the asker with no restart;
// - a Future, whose result is the reply, while the actor goes on;
// - nothing, which answers an ask with Done, unless the handler took it over
//   with Sender, Reply, Forward or Stash;
// - a Task of any of these, to use co_await. Other mail waits meanwhile.
// If it throws, its ask fails at once and its supervisor decides.
//
// `OnAny(troupe::Message)`, if present, gets all that no On takes, and answers
// only by its return value or by hand.
//
// One thread at a time runs an actor. Call the methods below only from its
// constructor, hooks and handlers.
class Actor : protected Spawner, public internal::Pooled {
 public:
  using Accepts = Messages<>;

  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  virtual ~Actor() = default;

 protected:
  // Only Spawn may construct an actor.
  Actor();

  // After the constructor, before any message.
  virtual void PreStart() {}
  // After the children have stopped, before the destructor.
  virtual void PostStop() {}
  // On the old instance. By default it stops the children and calls PostStop.
  // Children that it leaves running are restarted.
  virtual void PreRestart(const std::exception& cause);
  // On the new instance. By default it calls PreStart.
  virtual void PostRestart(const std::exception& /*cause*/) { PreStart(); }

  ActorSystem& System() const;
  AnyRef Self() const;
  // Self(this) is typed.
  template <class T>
  Ref<T> Self(const T*) const {
    return Self().As<T>();
  }
  AnyRef Parent() const;
  // Empty if there is none of that name.
  AnyRef Child(std::string_view name) const;
  std::vector<AnyRef> Children() const;
  // Logs with this actor's path.
  void Log(LogLevel level, std::string_view text) const;

  // Who sent the current message, also after a co_await. Empty if nobody did.
  AnyRef Sender();
  template <class M>
  void Reply(M&& reply) {
    ReplyWith(Message::Of(std::forward<M>(reply)));
  }
  // Tells `receiver`, in the name of the current message's sender.
  template <class M>
  bool Forward(const AnyRef& receiver, M&& message) {
    return ForwardMessage(receiver, Message::Of(std::forward<M>(message)));
  }
  // Reports a message as an UnhandledMessage, and fails its ask.
  void Unhandled(Message message);

  // Stops this actor once the running handler returns or suspends.
  void Stop();

  // Asks for one Terminated when `actor` stops, or if it has. An actor with no
  // handler for it fails with DeathPactError. A watch outlasts the watcher's
  // restart, unless it is of a child that the restart stops.
  void Watch(const AnyRef& actor) { WatchMessage(actor, Message()); }
  // The same, with `notice` in place of Terminated.
  template <class M>
  void WatchWith(const AnyRef& actor, M&& notice) {
    WatchMessage(actor, Message::Of(std::forward<M>(notice)));
  }
  // Also suppresses a notice that is already queued.
  void Unwatch(const AnyRef& actor);

  // Sets how children are supervised, unless their own options say.
  void SetSupervision(Supervision supervision);

  // Replaces the handlers with lambdas that each take one message type, or
  // Message for all others. A restart brings back the On methods.
  template <class... Lambdas>
  void Become(Lambdas... handlers) {
    Unbecome();
    BecomeStacked(std::move(handlers)...);
  }
  // Become that keeps the present handlers, for Unbecome to go back to.
  template <class... Lambdas>
  void BecomeStacked(Lambdas... handlers) {
    PushBehavior(
        MakeRef<internal::LambdaBehavior<Lambdas...>>(std::move(handlers)...));
  }
  void Unbecome();

  // Sets a message aside, with the current sender. Throws std::length_error
  // past the stash's capacity, and std::logic_error if called twice for one
  // message. A restart unstashes; a stop makes dead letters.
  template <class M>
  void Stash(M&& message) {
    StashMessage(Message::Of(std::forward<M>(message)));
  }
  // Puts the stash ahead of the mailbox, in its order.
  void UnstashAll();

  // Sends this actor a message after `delay`, in place of any timer with that
  // key. A cancelled or replaced timer's tick is never seen, even if it is
  // queued. Restart and stop cancel all. To repeat, a message must be copyable.
  template <class M>
  void StartTimer(std::string_view key, M&& message, Duration delay,
                  Repeat repeat = Repeat::kNever) {
    StartTimerMessage(key, Message::Of(std::forward<M>(message)), delay,
                      repeat);
  }
  void CancelTimer(std::string_view key);
  bool HasTimer(std::string_view key) const;

  // Asks for ReceiveTimeout after each `idle` with no message. kForever ends
  // it.
  void SetReceiveTimeout(Duration idle);

  // Whether to take other mail while a handler is suspended. State may then
  // change across a co_await.
  void SetReentrant(bool reentrant);

  // Runs a task now, as if it were a handler, so that mail waits for it. It
  // lets PreStart await something. One from the constructor starts when that
  // has returned.
  void RunTask(Task<> task);

  struct [[nodiscard]] Pause {
    bool await_ready() const { return false; }
    bool await_suspend(std::coroutine_handle<> handle) {
      return future.Suspend(handle);
    }
    void await_resume() {}

    internal::AnyFuture future;
  };
  // `co_await Sleep(1s)` holds no thread.
  Pause Sleep(Duration duration);

  // Runs `work` on the pool for blocking calls, and gives a Future of its
  // result; an exception becomes an error. A stop or restart waits for the
  // work, so one that is awaited may use the handler's variables. Work from the
  // constructor starts when that has returned, or calls Wait.
  template <class Work>
  auto RunBlocking(Work work) {
    using Result = std::invoke_result_t<Work&>;
    using Value = typename internal::Replied<Result>::type;
    return Future<Value>(StartBlocking([work = std::move(work)]() mutable {
      if constexpr (std::is_void_v<Result>) {
        work();
        return Message::Of(Done{});
      } else {
        return internal::Wrap(work());
      }
    }));
  }

 private:
  friend class internal::Cell;

  void ReplyWith(Message reply);
  bool ForwardMessage(const AnyRef& receiver, Message message);
  void WatchMessage(const AnyRef& actor, Message notice);
  void PushBehavior(RefPtr<internal::Behavior> behavior);
  void StashMessage(Message message);
  void StartTimerMessage(std::string_view key, Message message, Duration delay,
                         Repeat repeat);
  internal::AnyFuture StartBlocking(absl::AnyInvocable<Message()> work);
};

}  // namespace troupe

#endif  // TROUPE_CORE_ACTOR_H_
