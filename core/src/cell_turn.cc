// Running handlers, and their replies.
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/src/cell.h"
#include "core/src/cell_extras.h"
#include "core/src/completion.h"
#include "core/src/runtime.h"
#include "core/src/send.h"
#include "troupe/core/status_error.h"

namespace troupe::internal {
namespace {

// For an actor with a backlog.
constexpr int kLongestTurnPatrols = 4;

bool IsAsk(const Delivery& delivery) {
  return delivery.sender != nullptr &&
         delivery.sender->kind() == Recipient::Kind::kAsker;
}

void FailAsk(const Delivery& delivery, absl::StatusCode code,
             std::string_view cause) {
  if (IsAsk(delivery) && !delivery.passed_on) {
    delivery.sender->Deliver(Message::Of(Failure{OutcomeUnknown(code, cause)}));
  }
}

Message TakeMessage(Delivery& delivery) {
  Message message(std::exchange(delivery.envelope, nullptr));
  message.set_sender(AnyRef(RefPtr(delivery.sender)));
  AddAmbientContext(message);
  delivery.answered = true;
  return message;
}

void NoteErrorInSpan(const absl::Status& error) {
  if (this_thread.ambient != nullptr) this_thread.ambient->NoteError(error);
}

// Where the reply goes, if that is not straight to the sender.
AnyRef Diversion(const Cell& cell, const Delivery& delivery) {
  Interceptor* interceptor = cell.interceptor();
  if (interceptor == nullptr) [[likely]]
    return AnyRef();
  return interceptor->Divert(AnyRef(RefPtr(delivery.sender)));
}

absl::Status StatusOf(const std::exception_ptr& cause, const Cell& cell) {
  try {
    std::rethrow_exception(cause);
  } catch (const StatusError& error) {
    if (!error.status().ok()) return error.status();
  } catch (...) {
  }
  return absl::InternalError(
      absl::StrCat(cell.Path(), " failed: ", Describe(cause)));
}

const Handler* Find(HandlerTable handlers, const MessageType* type) {
  for (const Handler& handler : handlers) {
    if (handler.type == type) return &handler;
  }
  return nullptr;
}

}  // namespace

// These two are NextUnusual, for an actor that awaits and has nothing else on.
inline bool Cell::JustSuspended() const {
  if (activations_ == nullptr || reentrant_ || phase_ != Phase::kRunning ||
      urgent_.load(std::memory_order_relaxed)) {
    return false;
  }
  const CellExtras* more = extras_if_any();
  return more == nullptr || (more->parked.empty() &&
                             more->stalled.load(std::memory_order_relaxed));
}

[[gnu::always_inline]] inline Envelope* Cell::NextWhileSuspended() {
  Envelope* envelope = mailbox().Pop();
  if (envelope == nullptr || (envelope->flags & Envelope::kSignal) != 0)
    return envelope;
  Hold(Message(envelope));
  NoteState(extras());
  return NextSignal();
}

void Cell::Run() {
  this_thread.set_running(this);
  FinishTurn();
}

void Cell::RunFrom(Completion& completion) {
  this_thread.set_running(this);
  ResumeWaiter(completion);
  FinishTurn();
}

[[gnu::always_inline]] inline void Cell::FinishTurn() {
  ThreadState& thread = this_thread;
  const int throughput = dispatcher_.shape().throughput;
  bool drained = false;
  for (int left = throughput;;) {
    Envelope* envelope = nullptr;
    if (unusual_ || urgent_.load(std::memory_order_relaxed)) [[unlikely]] {
      if (phase_ != Phase::kRunning) Advance();
      if (phase_ == Phase::kStopped) {
        PayOwed();
        return Finish();
      }
      envelope = JustSuspended() ? NextWhileSuspended() : NextUnusual();
      if (envelope != nullptr && interceptor() != nullptr &&
          Intercepted(envelope)) {
        drained = false;
        if (--left > 0) continue;
        break;
      }
    } else {
      envelope = mailbox().Pop();
    }
    if (envelope == nullptr) {
      drained = true;
      break;
    }
    // One branch for both, so that a plain message pays for neither.
    if (((envelope->flags & Envelope::kSignal) | envelope->has_context) == 0)
        [[likely]] {
      thread.tally.Add(Tally::kMessages);
      DispatchInline(envelope, /*in_context=*/false);
    } else if (envelope->has_context) {
      thread.tally.Add(Tally::kMessages);
      DispatchWithContext(envelope);
    } else {
      HandleSignal(envelope);
    }
    if (--left > 0) continue;
    drained = !unusual_;
    if (!MayCatchUp() || thread.worker->patrols() >= kLongestTurnPatrols) break;
    left = throughput;
  }
  PayOwed();
  thread.set_running(nullptr);
  if (drained && mailbox().TryIdle()) return;
  MayCatchUp() ? dispatcher_.QueueOverdue(this) : dispatcher_.Queue(this);
}

// Catching up costs less than letting the mail grow cold. A pool that was
// given a lower throughput wants fairness instead.
bool Cell::MayCatchUp() const {
  return Mailbox::Depth(back_, front_) >= kBacklog &&
         this_thread.worker != nullptr &&
         &this_thread.worker->dispatcher() == &dispatcher_ &&
         dispatcher_.shape().throughput >= kDefaultThroughput;
}

void Cell::DispatchAsMail(Message message) {
  NoteActivity(message);
  Envelope* envelope = message.Release();
  if (interceptor() != nullptr && Intercepted(envelope)) return;
  envelope->has_context ? DispatchWithContext(envelope)
                        : DispatchInline(envelope, /*in_context=*/false);
}

// Whether the interceptor has taken it.
[[gnu::noinline]] bool Cell::Intercepted(Envelope* envelope) {
  if ((envelope->flags & Envelope::kSignal) != 0) return false;
  Message message(envelope);
  const bool for_handler = !message.Is<Command>() && !message.Is<Routed>() &&
                           !message.Is<PoisonPill>() && !message.Is<Kill>() &&
                           !message.Is<Identify>();
  interceptor()->Intercept(message, for_handler);
  return message.Release() == nullptr;
}

[[gnu::always_inline]] inline void Cell::DispatchInline(Envelope* envelope,
                                                        bool in_context) {
  Delivery delivery{.envelope = envelope,
                    .sender = std::exchange(envelope->sender, nullptr)};
  Delivery* const outer = std::exchange(this_thread.delivery, &delivery);
  HandlerTable handlers = factory_->handlers();
  void* receiver = actor_;
  if (has_behavior_) [[unlikely]] {
    delivery.behavior = extras().behaviors.back();
    handlers = delivery.behavior->handlers();
    receiver = delivery.behavior.get();
  }
  try {
    const Handler* handler = Find(handlers, envelope->type);
    handler != nullptr ? handler->call(receiver, envelope)
                       : DispatchUnlisted(delivery, handlers, receiver);
  } catch (...) {
    FailDelivery(delivery);
  }
  this_thread.delivery = outer;
  Conclude(delivery, in_context);
}

[[gnu::noinline]] void Cell::DispatchWithContext(Envelope* envelope) {
  const RefPtr<Carrier> carrier = Carrier::TakeFrom(envelope);
  const std::optional<TraceContext>& trace = carrier->context.trace;
  if (trace && trace->sampled && envelope->type != &kTypeOf<Routed>) {
    if (auto sink = runtime().span_sink())
      carrier->OpenSpan(std::move(sink), envelope->type->name(), Path());
  }
  const AmbientScope scope(carrier.get());
  DispatchInline(envelope, /*in_context=*/true);
}

void Cell::DispatchUnlisted(Delivery& delivery, HandlerTable handlers,
                            void* receiver) {
  const MessageType* type = delivery.envelope->type;
  if (type == &kTypeOf<Command>)
    return PayloadOf<Command>(delivery.envelope).run(*this);
  if (type == &kTypeOf<PoisonPill>) return Enter(Phase::kDraining);
  if (type == &kTypeOf<Kill>) throw KilledError("it was sent Kill");
  if (type == &kTypeOf<Identify>)
    return Answer(
        ActorIdentity{PayloadOf<Identify>(delivery.envelope).id, self()});
  if (type == &kTypeOf<Routed>) {
    Message wrapper = TakeMessage(delivery);
    Message& inner = wrapper.As<Routed>()->message;
    inner.InheritFrom(wrapper);
    delivery.partial = true;
    return DispatchAsMail(std::move(inner));
  }
  if (const Handler* catch_all = Find(handlers, &kTypeOf<Message>)) {
    Message message = TakeMessage(delivery);
    delivery.envelope = new Boxed<Message>(std::move(message));
    return catch_all->call(receiver, delivery.envelope);
  }
  Unhandled(TakeMessage(delivery));
}

void Cell::Unhandled(Message message) {
  if (const auto* terminated = message.As<Terminated>()) {
    throw DeathPactError(
        absl::StrCat("it watched ", terminated->actor.Path(),
                     ", which stopped, and has no handler for Terminated"));
  }
  std::string cause;
  if (const auto* failure = message.As<Failure>()) {
    cause = absl::StrCat("it has no handler for the error '",
                         failure->status.message(), "'");
  } else if (message.is_reply()) {
    return;  // As a caller may ignore a return value.
  } else {
    const HandlerTable handlers = has_behavior_
                                      ? extras().behaviors.back()->handlers()
                                      : factory_->handlers();
    const std::string taken = absl::StrJoin(
        handlers, ", ", [](std::string* out, const Handler& handler) {
          *out += handler.type->name();
        });
    cause = absl::StrCat("it has no handler for ", message.TypeName(),
                         "; it takes ", taken.empty() ? "nothing" : taken);
  }
  NoteErrorInSpan(absl::InvalidArgumentError(cause));
  Refuse(std::move(message), DeadLetterReason::kUnhandled, cause);
}

void Cell::FailDelivery(Delivery& delivery) {
  const std::exception_ptr cause = std::current_exception();
  Fail(Share(cause));
  NoteErrorInSpan(absl::InternalError(Describe(cause)));
  const absl::Status status = StatusOf(cause, *this);
  FailAsk(delivery, status.code(), std::string(status.message()));
  delivery.answered = true;
}

[[gnu::always_inline]] inline void Cell::Conclude(Delivery& delivery,
                                                  bool in_context) {
  if (delivery.envelope != nullptr)
    delivery.envelope->type->destroy(delivery.envelope);
  if (IsAsk(delivery) && !delivery.answered) {
    const AnyRef diversion = Diversion(*this, delivery);
    (diversion ? diversion.recipient() : delivery.sender)
        ->Deliver(Message::Of(Done{}));
  }
  if (in_context && !delivery.partial && interceptor() != nullptr) [[unlikely]]
    interceptor()->OnHandled();
  if (delivery.sender != nullptr) ReleaseLater(delivery.sender);
}

void Cell::RunTask(Task<> task) {
  if (InConstructor()) return extras().early_tasks.push_back(std::move(task));
  const auto finish = [](std::coroutine_handle<> done) {
    Task<>::Handle::from_address(done.address()).promise().Take();
  };
  StartTask(task.Release(), finish, /*for_message=*/false);
}

void Cell::StartTask(std::coroutine_handle<> task,
                     void (*finish)(std::coroutine_handle<>),
                     bool for_message) {
  auto* activation = new Activation{.context = RefPtr(this_thread.ambient),
                                    .task = task,
                                    .finish = finish,
                                    .next = activations_,
                                    .link = &activations_};
  activation->delivery.partial = true;
  if (for_message) std::swap(activation->delivery, *this_thread.delivery);
  activation->delivery.activation = activation;
  if (activations_ != nullptr) activations_->link = &activation->next;
  activations_ = activation;
  Continue(*activation, task);
}

[[gnu::always_inline]] inline void Cell::Continue(
    Activation& activation, std::coroutine_handle<> from) {
  Delivery* const outer =
      std::exchange(this_thread.delivery, &activation.delivery);
  const AmbientScope scope(activation.context.get());
  from.resume();
  if (activation.task.done()) {
    try {
      activation.finish(activation.task);
    } catch (...) {
      FailDelivery(activation.delivery);
    }
    EndTask(activation);
  } else {
    unusual_ = true;
  }
  this_thread.delivery = outer;
}

void Cell::EndTask(Activation& activation) {
  *activation.link = activation.next;
  if (activation.next != nullptr) activation.next->link = activation.link;
  activation.task.destroy();
  Conclude(activation.delivery, this_thread.ambient != nullptr);
  delete &activation;
}

void Cell::CancelTasks(std::string_view why) {
  while (Activation* activation = activations_) {
    const std::string cause = absl::StrCat(Path(), " ", std::string(why),
                                           " while its handler was suspended");
    if (activation->context)
      activation->context->NoteError(absl::AbortedError(cause));
    FailAsk(activation->delivery, absl::StatusCode::kAborted, cause);
    activation->delivery.answered = true;
    EndTask(*activation);
  }
}

bool Cell::HasSuspendedHandlers() const {
  const Delivery* current = this_thread.delivery;
  return activations_ != nullptr &&
         (activations_->next != nullptr || current == nullptr ||
          current->activation != activations_);
}

bool Cell::MayResume() {
  return (phase_ == Phase::kRunning || phase_ == Phase::kDraining) &&
         Admitted();
}

void Cell::HandleSignal(Envelope* envelope) {
  if (envelope->type != &Resume::kType) return RunSignal(Message(envelope));
  ResumeWaiter(*static_cast<Resume*>(envelope)->completion);
}

[[gnu::always_inline]] inline void Cell::ResumeWaiter(Completion& completion) {
  if (!completion.continuation()) return completion.Release();
  if (!MayResume()) [[unlikely]]
    return extras().parked.Push(Message(completion.MakeResume()));
  completion.KeepReference();
  Continue(*completion.activation(), completion.continuation());
}

void Cell::RunSignal(Message signal) {
  unusual_ = true;
  signal.As<Command>()->run(*this);
}

bool WantsReply() {
  Delivery& delivery = *this_thread.delivery;
  return delivery.sender != nullptr && !delivery.passed_on;
}

// Once the handler has returned, a local asker is given the reference too.
static void ReplyToAsker(Delivery& delivery, Envelope* reply, bool last) {
  delivery.answered = true;
  if (auto* local =
          last ? dynamic_cast<Completion*>(delivery.sender) : nullptr) {
    delivery.sender = nullptr;
    return local->DeliverAndRelease(reply);
  }
  delivery.sender->Deliver(Message(reply));
}

// For a message that was received, and now goes back as a reply.
[[gnu::noinline]] static void ForgetOrigin(Envelope* envelope) {
  Message message(envelope);
  message.TakeContext();
  message.set_sender(AnyRef());
  message.Release();
}

[[gnu::always_inline]] static inline void Reply(Envelope* reply, bool last) {
  Delivery& delivery = *this_thread.delivery;
  reply->flags = Envelope::kReply;
  if (reply->sender != nullptr) [[unlikely]]
    ForgetOrigin(reply);
  if (const AnyRef diversion = Diversion(*this_thread.running(), delivery))
      [[unlikely]] {
    Message held(reply);
    if (!IsAsk(delivery)) held.set_sender(this_thread.running()->self());
    delivery.answered = true;
    diversion.Deliver(std::move(held));
    return;
  }
  // An asker has no use for a sender, and naming one to another node costs.
  if (IsAsk(delivery)) return ReplyToAsker(delivery, reply, last);
  SendAnew(delivery.sender, reply, this_thread.running()->Lend(),
           /*may_block=*/false);
}

void SendEarlyReply(Envelope* reply) { Reply(reply, /*last=*/false); }
void SendReply(Envelope* reply) { Reply(reply, /*last=*/true); }

void SendStatus(absl::Status status) {
  if (status.ok()) {
    if (WantsReply() && IsAsk(*this_thread.delivery))
      SendReply(Message::Of(Done{}).Release());
    return;
  }
  NoteErrorInSpan(status);
  Message failure =
      Message::Of(Failure{WithOutcome(std::move(status), Outcome::kAnswered)});
  if (WantsReply()) return SendReply(failure.Release());
  Cell& cell = *this_thread.running();
  const std::string cause =
      absl::StrCat("nobody asked, and it answered with the error '",
                   failure.As<Failure>()->status.message(), "'");
  cell.System()->ReportDeadLetter(std::move(failure), cell.Path(),
                                  DeadLetterReason::kNoRecipient, cause);
}

void SendFutureReply(AnyFuture reply) {
  if (!WantsReply()) return;
  this_thread.delivery->answered = true;
  const AnyRef diversion =
      Diversion(*this_thread.running(), *this_thread.delivery);
  reply.PipeTo(
      diversion ? diversion : AnyRef(RefPtr(this_thread.delivery->sender)),
      /*as_reply=*/true);
}

void StartTask(std::coroutine_handle<> task,
               void (*finish)(std::coroutine_handle<>)) {
  this_thread.running()->StartTask(task, finish, /*for_message=*/true);
}

}  // namespace troupe::internal
