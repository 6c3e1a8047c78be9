#include "troupe/core/host.h"

#include <stdexcept>
#include <utility>

#include "core/src/cell.h"

namespace troupe {

using internal::Cell;
using internal::this_thread;

void Gate::OpenUntil(Instant deadline) {
  std::vector<absl::AnyInvocable<void()>> waiting;
  {
    Lock lock(mutex_);
    deadline_.store(deadline, std::memory_order_release);
    if (IsOpen()) waiting.swap(waiting_);
  }
  for (auto& wake : waiting) wake();
}

bool Gate::WaitIfClosed(absl::AnyInvocable<void()> wake) {
  Lock lock(mutex_);
  if (IsOpen()) return false;
  waiting_.push_back(std::move(wake));
  return true;
}

absl::StatusOr<AnyRef> Host::Spawn(const AnyRef& parent, Props props,
                                   std::string_view name) {
  return Cell::Of(parent).SpawnChild(std::move(props), name, this);
}

Host* Host::Current() {
  const Cell* cell = this_thread.running();
  return cell != nullptr ? cell->host() : nullptr;
}

void Visit(const AnyRef& actor, absl::AnyInvocable<void(Actor&)> visit) {
  Cell::Of(actor).Post(
      [visit = std::move(visit)](Cell& cell) mutable { visit(*cell.actor()); });
}

void ApplyDirective(const AnyRef& local_actor, Directive directive,
                    std::exception_ptr cause) {
  if (!cause)
    cause =
        std::make_exception_ptr(std::runtime_error("its supervisor said so"));
  Cell::Of(local_actor)
      .Apply(directive, internal::Share(std::move(cause)), Duration::zero());
}

void StopCurrentActor() { this_thread.running()->StopForGood(); }

bool HasSuspendedHandlers() {
  return this_thread.running()->HasSuspendedHandlers();
}

AnyRef CurrentActor() { return AnyRef(RefPtr(this_thread.running())); }

std::string NameOf(const AnyRef& actor) { return Cell::Of(actor).Name(); }

}  // namespace troupe
