#ifndef TROUPE_CORE_REDEPLOY_H_
#define TROUPE_CORE_REDEPLOY_H_

#include <map>
#include <string>

#include "troupe/core/deployment.h"
#include "troupe/core/system.h"

namespace troupe {

// Replaces SystemOptions::deployments for what is spawned from now on. Where
// a path's `pool`, `cluster` or resizer's bounds differ from before, running
// routers soon take the new size; routees that go finish their mail first.
// Other running actors stay as they are. Throws as ActorSystem's constructor
// does.
void Redeploy(ActorSystem& system,
              std::map<std::string, ActorOverrides> deployments);

}  // namespace troupe

#endif  // TROUPE_CORE_REDEPLOY_H_
