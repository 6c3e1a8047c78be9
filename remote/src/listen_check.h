#ifndef TROUPE_REMOTE_SRC_LISTEN_CHECK_H_
#define TROUPE_REMOTE_SRC_LISTEN_CHECK_H_

#include "absl/status/status.h"
#include "troupe/remote/address.h"

namespace troupe::remote_internal {

// Says why an address cannot be bound. gRPC itself only logs that, and settles
// for any one of a name's addresses.
absl::Status CheckCanListen(const HostPort& address);

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_LISTEN_CHECK_H_
