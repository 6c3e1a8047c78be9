// Host names and IP addresses.
#ifndef TROUPE_REMOTE_INTERNAL_HOSTS_H_
#define TROUPE_REMOTE_INTERNAL_HOSTS_H_

#include <sys/socket.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace troupe::remote_internal {

struct IpAddress {
  bool is_ipv6() const { return socket.ss_family == AF_INET6; }

  std::string text;         // With no brackets.
  sockaddr_storage socket;  // With a port of 0.
  socklen_t socket_size;
};

// Each address of `host` once, the best first. `flags` are getaddrinfo's. It
// may block for seconds.
absl::StatusOr<std::vector<IpAddress>> LookUpHost(const std::string& host,
                                                  int flags = 0);

// Neither looks anything up.
bool IsHostName(std::string_view text);
bool IsLoopback(const std::string& host);

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_INTERNAL_HOSTS_H_
