#include "core/src/pollers.h"

#include <pthread.h>

#include <stop_token>
#include <utility>

#include "core/src/runtime.h"
#include "troupe/core/guest_poller.h"

namespace troupe {
namespace internal {

void Pollers::SetOwn(Poller* poller) {
  Lock lock(mutex_);
  if (poller != nullptr) MoveGuestOffWorkers();
  if (std::exchange(own_, poller) != poller) pool_.SetPoller(poller);
}

void Pollers::AddGuest(Poller& guest) {
  Lock lock(mutex_);
  if (!has_workers_ || own_ != nullptr || guest_ != nullptr)
    return StartThread(guest);
  guest_ = &guest;
  pool_.SetPoller(&guest);
}

void Pollers::RemoveGuest(Poller& guest) {
  decltype(other_guests_)::node_type thread;  // Joined outside the lock.
  Lock lock(mutex_);
  thread = other_guests_.extract(&guest);
  if (guest_ != &guest) return;
  guest_ = nullptr;
  pool_.SetPoller(nullptr);
}

void Pollers::ReleaseWorkers() {
  Lock lock(mutex_);
  has_workers_ = false;
  MoveGuestOffWorkers();
}

void Pollers::MoveGuestOffWorkers() {
  if (guest_ == nullptr) return;
  pool_.SetPoller(nullptr);
  StartThread(*std::exchange(guest_, nullptr));
}

void Pollers::StartThread(Poller& guest) {
  other_guests_[&guest] = std::jthread([&guest](const std::stop_token& stop) {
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

void CountNetworkTime(ActorSystem& system, Duration time) {
  system.runtime().shared_pool().CountNetworkTime(time);
}

}  // namespace troupe
