#ifndef TROUPE_CORE_INTERNAL_GUEST_POLLER_H_
#define TROUPE_CORE_INTERNAL_GUEST_POLLER_H_

#include <memory>

#include "troupe/core/poller.h"
#include "troupe/core/time.h"

namespace troupe {

class ActorSystem;

// Has a Poller attended to while it lives, even once the system has shut down.
// The workers do that if they have no other; or else it gets a thread.
class GuestPoller {
 public:
  GuestPoller(const ActorSystem& system, Poller& poller);
  GuestPoller(const GuestPoller&) = delete;
  // Waits until no thread is inside the poller.
  ~GuestPoller();

  // Call it before waiting for the poller on a thread that may be a worker.
  void LeaveWorkers();

 private:
  const std::shared_ptr<ActorSystem> system_;
  Poller& poller_;
};

// Adds to the time that polling takes, for work that a Poll has posted. While
// that is a large share of the time, the default pool keeps off cores that
// other threads need. Thread-safe.
void CountNetworkTime(ActorSystem& system, Duration time);

}  // namespace troupe

#endif  // TROUPE_CORE_INTERNAL_GUEST_POLLER_H_
