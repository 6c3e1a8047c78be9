#ifndef TROUPE_REMOTE_INTERNAL_PING_TIMEOUT_H_
#define TROUPE_REMOTE_INTERNAL_PING_TIMEOUT_H_

namespace troupe::remote_internal {

// A channel argument to set wherever GRPC_ARG_KEEPALIVE_TIMEOUT_MS is, and to
// the same value. Newer releases of gRPC wait this long for a silent peer,
// whatever that one says. Their headers have no name for it.
inline constexpr char kPingTimeoutMsArgument[] = "grpc.http2.ping_timeout_ms";

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_INTERNAL_PING_TIMEOUT_H_
