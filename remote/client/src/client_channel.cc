#include "troupe/remote/internal/client_channel.h"

#include "grpcpp/create_channel.h"
#include "troupe/remote/internal/ping_timeout.h"
#include "troupe/remote/tls.h"

namespace troupe::client_internal {

absl::StatusOr<std::shared_ptr<grpc::Channel>> ChannelTo(
    const std::string& address, const TlsFiles& tls) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 1000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 3000);
  arguments.SetInt(remote_internal::kPingTimeoutMsArgument, 3000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // A fixed window, in place of probing pings that hold up writes.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 16 << 20);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  arguments.SetMaxReceiveMessageSize(-1);
  const auto credentials = MakeChannelCredentials(tls, arguments);
  if (!credentials.ok()) return credentials.status();
  return grpc::CreateCustomChannel("dns:///" + address, *credentials,
                                   arguments);
}

}  // namespace troupe::client_internal
