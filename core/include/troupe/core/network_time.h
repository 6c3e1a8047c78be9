#ifndef TROUPE_CORE_NETWORK_TIME_H_
#define TROUPE_CORE_NETWORK_TIME_H_

#include "troupe/core/time.h"

namespace troupe {

class ActorSystem;

// For a transport that is no Poller: it has spent this long on the system's
// messages. While that is a large share of the time, the default pool keeps off
// cores that other threads need. Thread-safe.
void CountNetworkTime(ActorSystem& system, Duration time);

}  // namespace troupe

#endif  // TROUPE_CORE_NETWORK_TIME_H_
