#ifndef TROUPE_REMOTE_INTERNAL_KEEPALIVE_H_
#define TROUPE_REMOTE_INTERNAL_KEEPALIVE_H_

#include <array>
#include <utility>

namespace troupe::remote_internal {

// A silent peer is pinged, and then given up on.
struct Keepalive {
  int after_ms;
  int timeout_ms;

  // gRPC's channel arguments for it. Newer releases heed the third in place of
  // the second.
  constexpr std::array<std::pair<const char*, int>, 3> Arguments() const {
    return {{{"grpc.keepalive_time_ms", after_ms},
             {"grpc.keepalive_timeout_ms", timeout_ms},
             {"grpc.http2.ping_timeout_ms", timeout_ms}}};
  }
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_INTERNAL_KEEPALIVE_H_
