#ifndef TROUPE_REMOTE_INTERNAL_CLIENT_CHANNEL_H_
#define TROUPE_REMOTE_INTERNAL_CLIENT_CHANNEL_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "troupe/remote/tls_files.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace troupe::client_internal {

// A connection of its own to the node at HOST:PORT, which never repeats a call
// and notices a silent node within a few seconds.
absl::StatusOr<std::shared_ptr<grpc::Channel>> ChannelTo(
    const std::string& address, const TlsFiles& tls);

}  // namespace troupe::client_internal

#endif  // TROUPE_REMOTE_INTERNAL_CLIENT_CHANNEL_H_
