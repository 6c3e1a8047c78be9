// Accepting mail, and choosing what to handle next.
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/src/cell.h"
#include "core/src/cell_extras.h"
#include "core/src/completion.h"
#include "core/src/runtime.h"

namespace troupe::internal {
namespace {

constexpr std::chrono::milliseconds kLongestThrottle(10);

bool IsRuntimes(const Message& message) {
  return message.Is<Command>() || &message.type() == &Resume::kType;
}

bool IsRefusable(const Message& message) {
  return message.refusable() && !message.Is<PoisonPill>() &&
         !message.Is<Kill>();
}

}  // namespace

void Cell::Wake() {
  dead_.load(std::memory_order_relaxed) ? BuryLateMail()
                                        : dispatcher_.Wake(this);
}

// A Resume in the mailbox may hold the last reference.
[[gnu::noinline]] void Cell::BuryLateMail() { RefPtr(this)->BuryMail(); }

Receipt Cell::AcceptUnusual(Envelope* envelope, bool sample) {
  return load_.load(std::memory_order_relaxed) == kRouting
             ? extras_if_any()->router->Route(envelope)
             : AcceptCarefully(envelope, sample);
}

[[gnu::noinline]] Receipt Cell::AcceptCarefully(Envelope* envelope,
                                                bool sample) {
  uint8_t last_load = load_.load(std::memory_order_relaxed);
  if (!sample && last_load != kClosely && !MemoryBudget::AnyExceeded())
    return AcceptCongested(envelope, last_load);

  Message message(envelope);
  if (Finished())
    return Refuse(std::move(message), DeadLetterReason::kStopped,
                  "the actor has stopped");
  const size_t depth = Depth();
  runtime().deepest_mailbox().Note(depth);
  const size_t capacity = options().mailbox.capacity;
  if (OverBudget(message, depth))
    return RefuseOverBudget(std::move(message), depth);
  if (capacity > 0 && IsRefusable(message)) {
    std::atomic<size_t>& places = extras().places_taken;
    size_t taken = places.load();
    do {
      if (taken >= capacity) return RefuseFull(std::move(message), capacity);
    } while (!places.compare_exchange_weak(taken, taken + 1));
    envelope->flags |= Envelope::kCounted;
  }
  const auto load = static_cast<uint8_t>(
      depth < kBacklog
          ? 0
          : std::min<size_t>(1 + depth / kCongestedDepth, kRouting - 1));
  if (load != last_load && last_load != kClosely)
    load_.compare_exchange_strong(last_load, load);
  return AcceptCongested(message.Release(), load);
}

Receipt Cell::AcceptCongested(Envelope* envelope, size_t load) {
  constinit thread_local uint32_t next_ticket = 0;
  const uint32_t ticket = back_.pushed.load(std::memory_order_relaxed);
  Receipt receipt = Receipt::Congested(load > 0 ? load - 1 : 0);
  receipt.contended =
      std::exchange(next_ticket, ticket + 1) != ticket && load > 0;
  Enqueue(envelope);
  return receipt;
}

bool Cell::OverBudget(const Message& message, size_t depth) const {
  return MemoryBudget::AnyExceeded() && IsRefusable(message) &&
         runtime().memory().Refuses(
             depth * std::max(MemoryBudget::kAssumedMessageBytes,
                              message.type().weight(message.envelope())));
}

Receipt Cell::RefuseOverBudget(Message message, size_t depth) {
  return Refuse(std::move(message), DeadLetterReason::kOverflow,
                absl::StrCat("the node is over its memory budget, and ", depth,
                             " messages wait for this actor"));
}

Receipt Cell::RefuseFull(Message message, size_t capacity) {
  return Refuse(
      std::move(message), DeadLetterReason::kOverflow,
      absl::StrCat("its mailbox is full, at ", capacity, " messages"));
}

Receipt Cell::Refuse(Message message, DeadLetterReason reason,
                     std::string_view cause) {
  if (IsRuntimes(message)) return Receipt::Refused();
  return System()->ReportDeadLetter(std::move(message), Path(), reason, cause);
}

size_t Cell::Depth() const {
  const CellExtras* more = extras_if_any();
  return Mailbox::Depth(back_, front_) +
         (more != nullptr ? more->held_count.load(std::memory_order_relaxed)
                          : 0);
}

Cell::Activity Cell::activity() const {
  const CellExtras* more = extras_if_any();
  const bool down = Finished() || (more != nullptr &&
                                   more->down.load(std::memory_order_relaxed));
  const bool busy =
      down || back_.last.load(std::memory_order_acquire) != nullptr ||
      (more != nullptr && more->stalled.load(std::memory_order_relaxed));
  return {.busy = busy, .down = down, .waiting = busy ? Depth() : 0};
}

void Cell::Signal(absl::AnyInvocable<void(Cell&)> command) {
  Envelope* envelope = new Boxed<Command>(Command{std::move(command)});
  envelope->flags = Envelope::kSignal;
  Enqueue(envelope);
  urgent_.store(true, std::memory_order_release);
}

void Cell::Post(absl::AnyInvocable<void(Cell&)> command, bool timely) {
  Enqueue(new Boxed<Command>(Command{std::move(command), timely}));
}

void Cell::ResumeLater(Completion& completion) {
  Enqueue(completion.MakeResume());
}

bool Cell::Receptive() const {
  if (phase_ != Phase::kRunning || (activations_ != nullptr && !reentrant_))
    return false;
  const CellExtras* more = extras_if_any();
  if (more == nullptr) return true;
  if (activations_ != nullptr && more->interceptor != nullptr &&
      more->interceptor->exclusive())
    return false;
  return !(more->waiting_for_gate || more->throttled);
}

bool Cell::HostsGateOpen() const {
  return host_->gate() == nullptr || host_->gate()->IsOpen();
}

// False if it has opened meanwhile.
bool Cell::WaitForGate() {
  CellExtras& more = extras();
  unusual_ = true;
  if (more.waiting_for_gate) return true;
  more.waiting_for_gate = host_->gate()->WaitIfClosed([cell = RefPtr(this)] {
    cell->Signal([](Cell& self) { self.extras().waiting_for_gate = false; });
  });
  return more.waiting_for_gate;
}

void Cell::NoteState(CellExtras& more) {
  const bool receptive = Receptive();
  more.stalled.store(!receptive, std::memory_order_relaxed);
  more.down.store(phase_ != Phase::kRunning, std::memory_order_relaxed);
  if (receptive && more.idleness &&
      std::exchange(more.idleness->interrupted, false))
    more.idleness->since = runtime().timers().Now();
}

void Cell::NoteActivity(const Message& message) {
  CellExtras* more = extras_if_any();
  if (more != nullptr && more->idleness && !message.type().keeps_idle &&
      !message.Is<Command>()) {
    more->idleness->interrupted = true;
  }
}

Envelope* Cell::NextUnusual() {
  CellExtras* more = extras_if_any();
  if (more != nullptr) NoteState(*more);
  if (more != nullptr && !more->parked.empty() && MayResume())
    return more->parked.Pop().Release();
  const bool sorted =
      more != nullptr && more->options && more->options->mailbox.priority;
  if (!Receptive() || sorted || urgent_.load(std::memory_order_relaxed)) {
    if (Envelope* signal = NextSignal()) return signal;
    if (!Receptive()) return nullptr;
    more = extras_if_any();
  }

  Message next = more != nullptr ? NextHeld() : Message();
  if (!next) {
    unusual_ = host_ || (more != nullptr && (more->options || more->idleness ||
                                             more->interceptor != nullptr ||
                                             !more->parked.empty()));
    next = Message(mailbox().Pop());
    if (!next || (next.envelope()->flags & Envelope::kSignal) != 0)
      return next.Release();
  }
  if (!Admitted()) {
    MessageQueue first;
    first.Push(std::move(next));
    ReturnToFront(std::move(first));
    return nullptr;
  }
  if (Envelope* envelope = next.envelope();
      (envelope->flags & Envelope::kCounted) != 0) {
    envelope->flags ^= Envelope::kCounted;
    --extras().places_taken;
  }
  NoteActivity(next);
  return next.Release();
}

// Holds the mail that is ahead of the signal. Each message is moved once.
Envelope* Cell::NextSignal() {
  const bool was_urgent = urgent_.load(std::memory_order_relaxed) &&
                          urgent_.exchange(false, std::memory_order_acquire);
  // Senders that never pause cannot keep it here.
  for (size_t left = 2 * Mailbox::Depth(back_, front_) + kDepthSampleInterval;
       left > 0; --left) {
    Envelope* envelope = mailbox().Pop();
    if (envelope == nullptr) break;
    if ((envelope->flags & Envelope::kSignal) != 0) {
      if (was_urgent) urgent_.store(true, std::memory_order_relaxed);
      return envelope;
    }
    Hold(Message(envelope));
  }
  if (was_urgent && !mailbox().Empty())
    urgent_.store(true, std::memory_order_relaxed);
  return nullptr;
}

void Cell::Hold(Message message) {
  CellExtras& more = extras();
  unusual_ = true;
  more.held_count.store(more.held_count.load(std::memory_order_relaxed) + 1,
                        std::memory_order_relaxed);
  const MailboxOptions& mailbox = options().mailbox;
  if (!mailbox.priority) return more.held.Push(std::move(message));
  const int priority = PriorityOf(message, mailbox);
  more.prioritized.Push(priority, std::move(message));
}

int Cell::PriorityOf(const Message& message,
                     const MailboxOptions& options) const {
  // What gets this follows all that came before it.
  constexpr int kLast = std::numeric_limits<int>::max();
  if (const Command* command = message.As<Command>())
    return command->timely ? std::numeric_limits<int>::min() : kLast;
  if (message.Is<PoisonPill>()) return kLast;
  const Routed* routed = message.As<Routed>();
  if (routed != nullptr) return PriorityOf(routed->message, options);
  try {
    return options.priority(message);
  } catch (...) {
    runtime().log().Write(
        LogLevel::kError, Path(),
        absl::StrCat("its priority function threw for ", message.TypeName(),
                     ": ", Describe(std::current_exception())));
    return kLast;
  }
}

void Cell::ReturnToFront(MessageQueue mail) {
  CellExtras& more = extras();
  unusual_ = true;
  more.held_count.store(
      more.held_count.load(std::memory_order_relaxed) + mail.size(),
      std::memory_order_relaxed);
  more.held.Prepend(std::move(mail));
}

Message Cell::NextHeld() {
  CellExtras& more = extras();
  Message next = more.held.Pop();
  if (!next) next = more.prioritized.Pop();
  if (next)
    more.held_count.store(more.held_count.load(std::memory_order_relaxed) - 1,
                          std::memory_order_relaxed);
  return next;
}

void Cell::Throttle(Duration pause) {
  // One that is overloaded itself must keep going, or a cycle would crawl.
  if (Depth() >= kCongestedDepth || std::exchange(extras().throttled, true))
    return;
  unusual_ = true;
  System()->After(
      std::min<Duration>(pause, kLongestThrottle), [cell = RefPtr(this)] {
        cell->Signal([](Cell& self) { self.extras().throttled = false; });
      });
}

void Cell::Stash(Message message) {
  Delivery* delivery = this_thread.delivery;
  MessageQueue& stash = extras().stash;
  if (delivery != nullptr && delivery->stashed)
    throw std::logic_error("a message can be stashed only once");
  if (const size_t capacity = options().stash_capacity;
      capacity > 0 && stash.size() >= capacity) {
    throw std::length_error(
        absl::StrCat("the stash is full, at ", capacity, " messages"));
  }
  if (delivery != nullptr) {
    message.set_sender(AnyRef(RefPtr(delivery->sender)));
    AddAmbientContext(message);
    delivery->stashed = delivery->passed_on = delivery->answered = true;
  }
  if (OverBudget(message, stash.size())) {
    RefuseOverBudget(std::move(message), stash.size());
  } else {
    stash.Push(std::move(message));
  }
}

void Cell::UnstashAll() {
  if (CellExtras* more = extras_if_any();
      more != nullptr && !more->stash.empty()) {
    ReturnToFront(std::move(more->stash));
  }
}

std::vector<Message> Cell::TakeMail() {
  std::vector<Message> mail;
  const auto keep = [&](Message message) {
    message.envelope()->flags &= ~Envelope::kCounted;
    // These would run their destructors, and the caller may hold a lock.
    IsRuntimes(message) ? extras().parked.Push(std::move(message))
                        : mail.push_back(std::move(message));
  };
  if (extras_if_any() != nullptr) {
    UnstashAll();
    while (Message held = NextHeld()) keep(std::move(held));
  }
  while (!mailbox().Empty()) {
    Envelope* envelope = mailbox().Pop();
    envelope != nullptr ? keep(Message(envelope)) : std::this_thread::yield();
  }
  return mail;
}

// A stopped actor has no turns: the sender that finds it idle does this.
void Cell::BuryMail() {
  while (!mailbox().TryIdle()) {
    if (Envelope* envelope = mailbox().Pop()) {
      Refuse(Message(envelope), DeadLetterReason::kStopped,
             "the actor has stopped");
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace troupe::internal
