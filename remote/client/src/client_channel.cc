#include "troupe/remote/internal/client_channel.h"

#include "grpcpp/create_channel.h"
#include "troupe/remote/internal/keepalive.h"
#include "troupe/remote/tls.h"

namespace troupe::client_internal {

absl::StatusOr<std::shared_ptr<grpc::Channel>> ChannelTo(
    const std::string& address, const TlsFiles& tls) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  constexpr remote_internal::Keepalive kKeepalive = {1000, 3000};
  for (const auto& [name, value] : kKeepalive.Arguments())
    arguments.SetInt(name, value);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Bandwidth probing stays on: without it, gRPC 1.51 keeps the connection's
  // window at 64 KiB, whatever the stream's is.
  arguments.SetMaxReceiveMessageSize(-1);
  const auto credentials = MakeChannelCredentials(tls, arguments);
  if (!credentials.ok()) return credentials.status();
  return grpc::CreateCustomChannel("dns:///" + address, *credentials,
                                   arguments);
}

}  // namespace troupe::client_internal
