// Remote deployment. The parent's child is a local stand-in, which forwards
// mail and fails when the real actor does, so that the parent supervises it
// like any other. On the far node a keeper is the real actor's parent, and
// applies what was decided. Each watches the other's side.
#ifndef TROUPE_REMOTE_SRC_DEPLOYMENT_H_
#define TROUPE_REMOTE_SRC_DEPLOYMENT_H_

#include <memory>
#include <string>
#include <string_view>

#include "troupe/remote/remote.h"

namespace troupe::remote_internal {

class Endpoint;

inline constexpr char kDeployService[] = "deploy";

absl::StatusOr<Props> StandInFor(const std::shared_ptr<Endpoint>& endpoint,
                                 const Props& props, const std::string& node);

// What runs as kDeployService. A null `make` refuses every request.
Remote::Service DeployService(Endpoint& endpoint, Remote::PropsMaker make);

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_DEPLOYMENT_H_
