// Options for actors by path, which win over those in code.
#ifndef TROUPE_CORE_DEPLOYMENT_H_
#define TROUPE_CORE_DEPLOYMENT_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "troupe/core/message.h"
#include "troupe/core/props.h"
#include "troupe/core/router_options.h"
#include "troupe/core/supervision.h"

namespace troupe {

// Each field that is set replaces that of ActorOptions.
struct ActorOverrides {
  std::optional<std::string> dispatcher;
  std::optional<size_t> mailbox_capacity;
  std::function<int(const Message&)> mailbox_priority;
  std::optional<Supervision> supervision;
  std::optional<bool> restart_on_stop;
  std::optional<size_t> stash_capacity;
  // If it has no `hash_key`, the one in code stays.
  std::optional<RouterOptions> router;
  std::optional<std::string> node;
};

ActorOptions Overridden(ActorOptions options, const ActorOverrides& overrides);

// A key of SystemOptions::deployments is a path below /user. A segment `*`
// matches any one name, generated ones too, and a last segment `**` matches one
// or more. Where several keys set one field, the first segment in which they
// differ decides: a name beats `*`, which beats `**`.
absl::Status CheckDeploymentPath(std::string_view pattern);

}  // namespace troupe

#endif  // TROUPE_CORE_DEPLOYMENT_H_
