#ifndef TROUPE_CORE_SRC_CELL_H_
#define TROUPE_CORE_SRC_CELL_H_

#include <atomic>
#include <coroutine>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "core/src/carrier.h"
#include "core/src/dispatcher.h"
#include "core/src/mailbox.h"
#include "core/src/memory_budget.h"
#include "core/src/owed.h"
#include "core/src/thread_state.h"
#include "troupe/core/actor.h"
#include "troupe/core/dead_letter.h"
#include "troupe/core/host.h"
#include "troupe/core/internal/exception.h"
#include "troupe/core/internal/message_queue.h"
#include "troupe/core/mutex.h"

namespace troupe {
class Interceptor;
}  // namespace troupe

namespace troupe::internal {

class Completion;
class Router;
struct Activation;
struct CellExtras;
struct KeyedTimer;

// A message while it is being handled.
struct Delivery {
  Envelope* envelope = nullptr;
  Recipient* sender = nullptr;       // Holds a reference.
  RefPtr<Behavior> behavior;         // Keeps the handler's lambda alive.
  Activation* activation = nullptr;  // What it is a part of, if anything.
  bool answered = false;             // Whether an ask needs no Done.
  bool passed_on = false;            // Whether a return value goes nowhere.
  bool stashed = false;
  bool partial = false;  // Its end is not the end of a message's handling.
};

// A handler that is a coroutine, from its start to its end.
struct Activation : Pooled {
  Delivery delivery;
  RefPtr<Carrier> context;
  std::coroutine_handle<> task;
  void (*finish)(std::coroutine_handle<>);
  Activation* next;
  Activation** link;  // What points to it.
};

// The runtime's own message.
struct Command {
  absl::AnyInvocable<void(Cell&)> run;
  bool timely = false;  // In a priority mailbox it goes first, not last.
};

// SendReply, for a handler that goes on.
void SendEarlyReply(Envelope* reply);

// A failure, as actors on different threads share it. ThreadSanitizer cannot
// see the count inside an exception_ptr, and would report its release as a
// race.
using Cause = std::shared_ptr<const std::exception_ptr>;
inline Cause Share(std::exception_ptr exception) {
  return std::make_shared<const std::exception_ptr>(std::move(exception));
}

const ActorOptions& DefaultOptions();

// An actor as the runtime sees it: its mailbox, its place in the tree and its
// current instance. What few actors use lives in CellExtras.
//
// It holds a reference to itself until it has stopped. Methods are for its own
// turn unless marked otherwise. They are defined by topic:
//   cell_mail.cc       accepting mail, and choosing what to handle next
//   cell_turn.cc       running handlers, and their replies
//   cell_family.cc     names, children and watchers
//   cell_lifecycle.cc  start, failure, supervision, restart and stop
//   cell_timers.cc     keyed timers and the receive timeout
class Cell final : public Recipient, public Runnable {
 public:
  // An actor with this much mail gets longer turns, and gets them sooner.
  static constexpr uint32_t kBacklog = 1024;
  // Past this depth, senders are slowed.
  static constexpr uint32_t kCongestedDepth = 1 << 16;

  // What it is doing, as a router sees it from another thread.
  struct Activity {
    bool busy;  // It has mail, is handling some, or is down.
    bool down;  // It has failed or stopped.
    size_t waiting;
  };

  static Cell* StartRoot(Dispatcher& dispatcher, Props props);
  static Cell& Of(const AnyRef& local_actor);

  // Any thread may call these.
  Receipt Deliver(Message message) override {
    return Accept(message.Release());
  }
  [[gnu::always_inline]] Receipt Accept(Envelope* envelope) {
    const bool sample =
        back_.pushed.load(std::memory_order_relaxed) % kDepthSampleInterval ==
        kDepthSampleInterval - 1;
    if (sample || load_.load(std::memory_order_relaxed) > 0 ||
        MemoryBudget::AnyExceeded()) [[unlikely]] {
      return AcceptUnusual(envelope, sample);
    }
    Enqueue(envelope);
    return Receipt::Accepted();
  }
  // For a router's own mail.
  void AcceptOwn(Message message) { Enqueue(message.Release()); }
  // These four serve a shared mailbox too.
  bool OverBudget(const Message& message, size_t depth) const;
  Receipt RefuseOverBudget(Message message, size_t depth);
  Receipt RefuseFull(Message message, size_t capacity);
  int PriorityOf(const Message& message, const MailboxOptions& options) const;
  Activity activity() const;
  bool IsRouter() const;
  std::string Path() const override;
  std::string Name() const;
  ActorSystem* System() const override;
  bool Finished() const override {
    return dead_.load(std::memory_order_acquire);
  }
  size_t Depth() const override;
  void Stop() override;
  void AddWatcher(const AnyRef& watcher) override;
  void RemoveWatcher(const AnyRef& watcher) override;
  void OnTerminated(const AnyRef& actor) override;
  absl::StatusOr<AnyRef> SpawnChild(Props props, std::string_view name,
                                    Host* host = nullptr);
  // The last step of SpawnChild, after the Deployer. Takes over `router`.
  absl::StatusOr<AnyRef> AddChild(Props&& props, std::string_view name,
                                  Host* host = nullptr,
                                  Router* router = nullptr);
  AnyRef Child(std::string_view name);
  std::vector<AnyRef> Children();
  // Goes through them newest first, a few at a time, so that no lock is held
  // for long. It ends early if all of `previous` have stopped.
  std::vector<AnyRef> ChildrenAfter(const std::vector<AnyRef>& previous,
                                    size_t most);
  AnyRef self() { return AnyRef(RefPtr(this)); }
  Cell* parent() const { return parent_; }
  Runtime& runtime() const { return dispatcher_.runtime(); }
  // Runs `command` ahead of the mail, even while mail is held.
  void Signal(absl::AnyInvocable<void(Cell&)> command);
  // Runs `command` in its turn among the mail.
  void Post(absl::AnyInvocable<void(Cell&)> command, bool timely = false);
  // Does what its supervisor has decided. `delay` is for a restart.
  void Apply(Directive directive, const Cause& cause, Duration delay);
  // Takes over a reference, as RunFrom does.
  void ResumeLater(Completion& completion);
  // If it is idle and alive, schedules `turn`, which is to call RunFrom.
  bool TryWakeAs(Runnable* turn) {
    if (!mailbox().TryClaim()) return false;
    if (dead_.load(std::memory_order_relaxed)) [[unlikely]] {
      BuryMail();
      return false;
    }
    dispatcher_.Wake(turn);
    return true;
  }
  CellExtras& extras();

  void Run() override;
  // A turn that starts by resuming the handler that awaits `completion`.
  void RunFrom(Completion& completion);

  // A new reference, from a stock that it takes in bulk.
  Cell* Lend() {
    if (stock_ == 0) [[unlikely]]
      Retain(stock_ = kStock);
    --stock_;
    return this;
  }

  // Returns a reference to the stock, unless that is full.
  bool TakeBack() {
    if (stock_ == kStock) return false;
    ++stock_;
    return true;
  }

  Actor* actor() const { return actor_; }
  inline Interceptor* interceptor() const;
  Host* host() const { return host_.get(); }
  bool GateOpen() const { return !host_ || HostsGateOpen(); }
  Activation* running_activation() const {
    return this_thread.delivery->activation;
  }

  // Gives its handler a message that a command has brought.
  void DispatchAsMail(Message message);
  // Takes over the current delivery, if `for_message`.
  void StartTask(std::coroutine_handle<> task,
                 void (*finish)(std::coroutine_handle<>), bool for_message);
  // Whether its constructor is running. One that throws leaves nothing to wait
  // for, so its tasks and blocking calls are put off until it has returned.
  bool InConstructor() const { return actor_ == nullptr && !InLastHook(); }
  // After PostStop or PreRestart the instance goes, with no chance to wait.
  bool InLastHook() const {
    return phase_ == Phase::kStopped || phase_ == Phase::kRestarting;
  }
  void RunTask(Task<> task);
  // Starts the blocking calls that were put off: see BlockingCall::Start.
  void StartEarlyCalls(bool here);
  void Unhandled(Message message);
  void Throttle(Duration pause);
  void Stash(Message message);
  void UnstashAll();
  void Watch(const AnyRef& actor, Message notice);
  void Unwatch(const AnyRef& actor);
  void StopChildren();
  void StopItself();
  void StopForGood() {
    if (!Ending()) Enter(Phase::kToStop);
  }
  bool HasSuspendedHandlers() const;
  void StartTimer(std::string_view key, Message message, Duration delay,
                  Repeat repeat);
  void SetReceiveTimeout(Duration idle);

 private:
  enum class Phase : uint8_t {
    kStarting,  // An instance is to be made.
    kRunning,
    kFailed,      // It waits for its supervisor.
    kToRestart,   // The old instance is to be ended.
    kRestarting,  // It waits for stopped children, and for its backoff.
    kDraining,    // It took a poison pill, and waits for suspended handlers.
    kToStop,
    kStopping,  // It waits for its children.
    kStopped,
  };

  // A sender reads the receiver's half of the mailbox only this often.
  static constexpr uint32_t kDepthSampleInterval = 64;
  // As a load: it is bounded or dead, and each sender must look closely.
  static constexpr uint8_t kClosely = 255;
  // As a load: it is a router.
  static constexpr uint8_t kRouting = 254;
  static constexpr uint8_t kStock = 255;

  Cell(Dispatcher& dispatcher, Cell* parent, Props props, Host* host);
  ~Cell() override;

  Mailbox mailbox() { return Mailbox(back_, front_); }
  CellExtras* extras_if_any() const {
    return extras_.load(std::memory_order_acquire);
  }
  const ActorOptions& options() const;

  // cell_mail.cc
  [[gnu::always_inline]] void Enqueue(Envelope* envelope) {
    if (mailbox().Push(envelope)) Wake();
  }
  void Wake();
  Receipt AcceptUnusual(Envelope* envelope, bool sample);
  Receipt AcceptCarefully(Envelope* envelope, bool sample);
  Receipt AcceptCongested(Envelope* envelope, size_t load);
  Receipt Refuse(Message message, DeadLetterReason reason,
                 std::string_view cause);
  Envelope* NextUnusual();
  Envelope* NextSignal();
  void NoteState(CellExtras& more);
  void NoteActivity(const Message& message);
  bool Receptive() const;
  bool Admitted() { return GateOpen() || !WaitForGate(); }
  bool HostsGateOpen() const;
  bool WaitForGate();
  void Hold(Message message);
  void ReturnToFront(MessageQueue mail);
  Message NextHeld();
  std::vector<Message> TakeMail();
  void BuryMail();
  void BuryLateMail();

  // cell_turn.cc
  void DispatchInline(Envelope* envelope, bool in_context);
  bool Intercepted(Envelope* envelope);
  void DispatchWithContext(Envelope* envelope);
  bool MayCatchUp() const;
  void FinishTurn();
  Envelope* NextWhileSuspended();
  bool JustSuspended() const;
  void HandleSignal(Envelope* envelope);
  void RunSignal(Message signal);
  void ResumeWaiter(Completion& completion);
  void DispatchUnlisted(Delivery& delivery, HandlerTable handlers,
                        void* receiver);
  void Continue(Activation& activation, std::coroutine_handle<> from);
  void EndTask(Activation& activation);
  bool MayResume();
  void Conclude(Delivery& delivery, bool in_context);
  void FailDelivery(Delivery& delivery);
  void CancelTasks(std::string_view why);

  // cell_family.cc
  bool named() const { return name_ % 2 == 0; }
  std::string_view given_name() const {
    return reinterpret_cast<const char*>(name_);
  }
  bool IsGuardian() const {
    return parent_ == nullptr || parent_->parent_ == nullptr;
  }
  // Says whether it has any.
  bool ForbidChildren();
  bool HasDoomedChildren();
  absl::StatusOr<AnyRef> StartRouter();
  void LeaveParent();
  // `name` is a value of `name_`.
  Cell* AnonymousChild(uintptr_t name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);
  void ReleaseParent();
  void NotifyWatchers();
  void UnwatchAll();

  // cell_lifecycle.cc
  void Advance();
  void ObeyStop();
  void Construct();
  void StartEarlyWork();
  void EndInstance(bool restarting);
  void Finish();
  void Fail(Cause cause);
  void Supervise(Cell& child, const Cause& cause);
  void Restart(Cause cause, Duration delay);
  void ResumeAfterFailure(const Cause& cause);
  void Enter(Phase phase) {
    phase_ = phase;
    unusual_ = true;
  }
  bool Ending() const { return phase_ >= Phase::kToStop; }

  // cell_timers.cc
  void ArmTimer(const std::string& key, KeyedTimer& timer);
  void OnTimer(const std::string& key, uint64_t generation);
  void CheckIdle(uint64_t generation);

  friend struct ByName;

  // Hands a cell to the constructor of its Actor.
  static constinit inline thread_local Cell* constructing = nullptr;

  // What senders touch comes first, and what each turn touches comes last, at
  // least a cache line apart.
  [[no_unique_address]] MailboxBack back_{front_};
  // At the last sample: 0 with no backlog, else one more than how many times
  // kCongestedDepth it held. Or kClosely.
  std::atomic<uint8_t> load_ = 0;
  std::atomic<bool> dead_ = false;
  uint8_t stripe_ = 0;  // Of its pin on the runtime.
  Dispatcher& dispatcher_;

  Cell* const parent_;  // Holds a reference.
  // A C string that it owns or, if odd, twice its ordinal plus one.
  uintptr_t name_ = 1;
  // The parent's lock guards these two, and `doomed_`.
  Cell* next_sibling_ = nullptr;
  Cell** sibling_link_ = nullptr;
  Cell* first_child_ ABSL_GUARDED_BY(lock_) = nullptr;
  uint64_t next_ordinal_ ABSL_GUARDED_BY(lock_) = 0;
  uint32_t doomed_children_ ABSL_GUARDED_BY(lock_) = 0;
  SpinLock lock_;
  bool sterile_ ABSL_GUARDED_BY(lock_) = false;
  bool doomed_ = false;  // Told to stop, so that its parent may wait for it.
  bool mourned_ ABSL_GUARDED_BY(lock_) = false;  // Its watchers have been told.

  [[no_unique_address]] MailboxFront front_;
  std::atomic<bool> urgent_ = false;  // A signal waits in the mailbox.
  bool unusual_ = true;  // The next message may not be the mailbox's first.
  uint8_t stock_ = 0;
  Phase phase_ : 4 = Phase::kStarting;
  bool has_behavior_ : 1 = false;
  bool reentrant_ : 1 = false;
  bool started_ : 1 = true;   // False if this instance threw as it started.
  bool tallied_ : 1 = false;  // Whether metrics count it as running.
  Actor* actor_ = nullptr;
  RefPtr<const Factory> factory_;
  RefPtr<Host> host_;
  std::atomic<CellExtras*> extras_ = nullptr;
  Activation* activations_ = nullptr;

  friend class ::troupe::Actor;
  friend class ::troupe::Interceptor;
};

// Every actor pays for each byte, and the next size class is 192.
static_assert(sizeof(Cell) <= 160);

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_CELL_H_
