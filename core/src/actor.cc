#include "troupe/core/actor.h"

#include <utility>

#include "core/src/blocking_call.h"
#include "core/src/cell.h"
#include "core/src/cell_extras.h"
#include "core/src/completion.h"
#include "core/src/runtime.h"
#include "core/src/send.h"
#include "troupe/core/check.h"

namespace troupe {
namespace {

using internal::Cell;
using internal::this_thread;

}  // namespace

Actor::Actor() : Spawner(std::exchange(Cell::constructing, nullptr)) {
  TROUPE_CHECK(has_cell() && "only Spawn may construct an actor");
}

void Actor::PreRestart(const std::exception&) {
  cell().StopChildren();
  PostStop();
}

ActorSystem& Actor::System() const { return *cell().System(); }
AnyRef Actor::Self() const { return cell().self(); }
AnyRef Actor::Parent() const { return AnyRef(RefPtr(cell().parent())); }
AnyRef Actor::Child(std::string_view name) const { return cell().Child(name); }
std::vector<AnyRef> Actor::Children() const { return cell().Children(); }

void Actor::Log(LogLevel level, std::string_view text) const {
  System().log().Write(level, cell().Path(), text);
}

AnyRef Actor::Sender() {
  internal::Delivery* delivery = this_thread.delivery;
  if (delivery == nullptr) return AnyRef();
  delivery->answered = true;
  return AnyRef(RefPtr(delivery->sender));
}

void Actor::ReplyWith(Message reply) {
  if (this_thread.delivery != nullptr &&
      this_thread.delivery->sender != nullptr)
    internal::SendEarlyReply(reply.Release());
}

bool Actor::ForwardMessage(const AnyRef& receiver, Message message) {
  message.set_sender(Sender());
  internal::AddAmbientContext(message);
  if (this_thread.delivery != nullptr) this_thread.delivery->passed_on = true;
  return internal::SendAsIs(receiver.recipient(), message.Release(),
                            /*may_block=*/false);
}

void Actor::Unhandled(Message message) {
  message.set_sender(Sender());
  internal::AddAmbientContext(message);
  cell().Unhandled(std::move(message));
}

void Actor::Stop() { cell().StopItself(); }

void Actor::WatchMessage(const AnyRef& actor, Message notice) {
  cell().Watch(actor, std::move(notice));
}

void Actor::Unwatch(const AnyRef& actor) { cell().Unwatch(actor); }

void Actor::SetSupervision(Supervision supervision) {
  cell().extras().child_supervision =
      std::make_unique<Supervision>(std::move(supervision));
}

void Actor::PushBehavior(RefPtr<internal::Behavior> behavior) {
  cell().extras().behaviors.push_back(std::move(behavior));
  cell().has_behavior_ = true;
}

void Actor::Unbecome() {
  if (!cell().has_behavior_) return;
  auto& behaviors = cell().extras().behaviors;
  behaviors.pop_back();
  cell().has_behavior_ = !behaviors.empty();
}

void Actor::StashMessage(Message message) { cell().Stash(std::move(message)); }
void Actor::UnstashAll() { cell().UnstashAll(); }

void Actor::StartTimerMessage(std::string_view key, Message message,
                              Duration delay, Repeat repeat) {
  cell().StartTimer(key, std::move(message), delay, repeat);
}

void Actor::CancelTimer(std::string_view key) {
  cell().extras().timers.erase(std::string(key));
}

bool Actor::HasTimer(std::string_view key) const {
  return cell().extras().timers.contains(key);
}

void Actor::SetReceiveTimeout(Duration idle) { cell().SetReceiveTimeout(idle); }

void Actor::SetReentrant(bool reentrant) {
  cell().reentrant_ = reentrant;
  cell().unusual_ = true;
}

void Actor::RunTask(Task<> task) { cell().RunTask(std::move(task)); }

Actor::Pause Actor::Sleep(Duration duration) {
  internal::Completion* completion =
      internal::Completion::Start(Self(), nullptr, duration);
  completion->Release();  // The alarm settles it.
  return {internal::AnyFuture(completion)};
}

internal::AnyFuture Actor::StartBlocking(absl::AnyInvocable<Message()> work) {
  RefPtr<Recipient> settler;
  internal::AnyFuture result = internal::MakePromise(&settler);
  auto call = std::make_unique<internal::BlockingCall>(cell(), std::move(work),
                                                       std::move(settler));
  if (cell().InConstructor()) {
    cell().extras().early_calls.push_back(std::move(call));
  } else {
    internal::BlockingCall::Start(std::move(call), cell().InLastHook());
  }
  return result;
}

}  // namespace troupe
