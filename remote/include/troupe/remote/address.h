#ifndef TROUPE_REMOTE_ADDRESS_H_
#define TROUPE_REMOTE_ADDRESS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace troupe {

// HOST:PORT, where the host is a name, an IPv4 address, or an IPv6 one in
// brackets.
struct HostPort {
  static absl::StatusOr<HostPort> Parse(std::string_view text);
  std::string ToString() const;

  std::string host;  // With no brackets.
  int port = 0;
};

// troupe://CLUSTER@HOST:PORT/PATH
struct ActorUri {
  static absl::StatusOr<ActorUri> Parse(std::string_view text);

  std::string cluster;
  std::string address;
  std::string path;  // Starts with '/', and includes any #ID.
};

}  // namespace troupe

#endif  // TROUPE_REMOTE_ADDRESS_H_
