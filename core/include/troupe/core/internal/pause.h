#ifndef TROUPE_CORE_INTERNAL_PAUSE_H_
#define TROUPE_CORE_INTERNAL_PAUSE_H_

namespace troupe {

class ActorSystem;

// For tests of stalled nodes. While a system is paused, its threads finish the
// turns that they have begun and start no other. Pausing waits for those of the
// default pool, for 2 s at most. Resume a system before it shuts down.
void SetPaused(ActorSystem& system, bool paused);

}  // namespace troupe

#endif  // TROUPE_CORE_INTERNAL_PAUSE_H_
