#include "core/src/pollers.h"

#include <pthread.h>

#include <stop_token>
#include <utility>

#include "core/src/runtime.h"
#include "troupe/core/internal/guest_poller.h"

namespace troupe {
namespace internal {

void Pollers::SetOwn(Poller* poller) {
  std::lock_guard lock(workers_mutex_);
  if (poller != nullptr) MoveGuestOffWorkers();
  if (std::exchange(own_, poller) != poller) pool_.SetPoller(poller);
}

void Pollers::AddGuest(Poller& guest) {
  // The caller may be inside the very Poll that the lock's holder waits for.
  const std::unique_lock lock(workers_mutex_, std::try_to_lock);
  if (!lock || !has_workers_ || own_ != nullptr || guest_ != nullptr)
    return StartThread(guest);
  guest_ = &guest;
  pool_.SetPoller(&guest);
}

void Pollers::RemoveGuest(Poller& guest) {
  {
    std::lock_guard lock(workers_mutex_);
    if (guest_ == &guest) {
      guest_ = nullptr;
      return pool_.SetPoller(nullptr);
    }
  }
  decltype(threads_)::node_type thread;  // Joined outside the lock.
  Lock lock(threads_mutex_);
  thread = threads_.extract(&guest);
}

void Pollers::GiveThread(Poller& guest) {
  std::lock_guard lock(workers_mutex_);
  if (guest_ == &guest) MoveGuestOffWorkers();
}

void Pollers::ReleaseWorkers() {
  std::lock_guard lock(workers_mutex_);
  has_workers_ = false;
  MoveGuestOffWorkers();
}

void Pollers::MoveGuestOffWorkers() {
  if (guest_ == nullptr) return;
  pool_.SetPoller(nullptr);
  StartThread(*std::exchange(guest_, nullptr));
}

void Pollers::StartThread(Poller& guest) {
  Lock lock(threads_mutex_);
  threads_[&guest] = std::jthread([&guest](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "troupe-poller");
    const std::stop_callback interrupt(stop, [&guest] { guest.Interrupt(); });
    // A Poll may use up the interruption, so each Wait follows a look at
    // `stop`.
    for (bool any = true; !stop.stop_requested(); any = guest.Poll()) {
      if (!any) guest.Wait();
    }
  });
}

}  // namespace internal

GuestPoller::GuestPoller(const ActorSystem& system, Poller& poller)
    : system_(system.Share()), poller_(poller) {
  system_->runtime().pollers().AddGuest(poller_);
}

GuestPoller::~GuestPoller() {
  system_->runtime().pollers().RemoveGuest(poller_);
}

void GuestPoller::LeaveWorkers() {
  system_->runtime().pollers().GiveThread(poller_);
}

void CountNetworkTime(ActorSystem& system, Duration time) {
  system.runtime().shared_pool().CountNetworkTime(time);
}

}  // namespace troupe
