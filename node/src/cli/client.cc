#include "node/src/cli/client.h"

#include <utility>

#include "grpcpp/channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/impl/codegen/proto_utils.h"
#include "node/src/gateway/routes.h"
#include "troupe/remote/internal/client_channel.h"
#include "troupe/v1/gateway.grpc.pb.h"

namespace troupe::node {
namespace {

using Message = google::protobuf::Message;

constexpr Duration kConnectTimeout = std::chrono::seconds(5);

std::chrono::system_clock::time_point Deadline(Duration timeout) {
  return std::chrono::system_clock::now() +
         std::chrono::duration_cast<std::chrono::microseconds>(timeout);
}

class OverGrpc : public Client {
 public:
  OverGrpc(std::string address, std::shared_ptr<grpc::Channel> channel)
      : address_(std::move(address)), channel_(std::move(channel)) {}

  // Ends as READY only if the other side speaks HTTP/2.
  grpc_connectivity_state Shake() {
    const auto deadline = Deadline(kConnectTimeout);
    grpc_connectivity_state state;
    do {
      state = channel_->GetState(/*try_to_connect=*/true);
    } while (state != GRPC_CHANNEL_READY &&
             state != GRPC_CHANNEL_TRANSIENT_FAILURE &&
             channel_->WaitForStateChange(state, deadline));
    return state;
  }

  absl::Status Call(const std::string& name, const Message& request,
                    Message& response, Duration timeout) override {
    grpc::ClientContext context;
    context.set_deadline(Deadline(timeout));
    grpc::CompletionQueue queue;
    const auto call =
        grpc::TemplatedGenericStub<Message, Message>(channel_).PrepareUnaryCall(
            &context, "/troupe.v1.Gateway/" + name, request, &queue);
    grpc::Status status;
    call->StartCall();
    call->Finish(&response, &status, this);
    void* tag;
    bool ok;
    queue.Next(&tag, &ok);
    return FromGrpc(status);
  }

  absl::Status Subscribe(const v1::SubscribeRequest& request,
                         const Take& take) override {
    grpc::ClientContext context;
    const auto stream =
        v1::Gateway::NewStub(channel_)->Subscribe(&context, request);
    bool wanted = true;
    for (v1::Publication item; wanted && stream->Read(&item);)
      wanted = take(item);
    if (!wanted) context.TryCancel();
    const grpc::Status status = stream->Finish();
    return wanted ? FromGrpc(status) : absl::OkStatus();
  }

 private:
  absl::Status FromGrpc(const grpc::Status& status) const {
    if (status.error_code() == grpc::UNIMPLEMENTED &&
        status.error_message().empty()) {
      return absl::UnimplementedError(
          address_ + " is a gRPC server, but not a Troupe node");
    }
    return absl::Status(static_cast<absl::StatusCode>(status.error_code()),
                        status.error_message());
  }

  const std::string address_;
  const std::shared_ptr<grpc::Channel> channel_;
};

class OverHttp : public Client {
 public:
  explicit OverHttp(std::unique_ptr<HttpClient> http)
      : http_(std::move(http)) {}

  absl::Status Call(const std::string& name, const Message& request,
                    Message& response, Duration timeout) override {
    const absl::StatusOr<HttpResponse> answer =
        http_->Send(ToHttp(name, request), timeout);
    if (answer.ok()) return FromHttp(*answer, response);
    return OutcomeUnknown(
        answer.status().code(),
        "the call failed: " + std::string(answer.status().message()));
  }

  absl::Status Subscribe(const v1::SubscribeRequest&, const Take&) override {
    return Invalid(
        "that is the node's HTTP address, and a subscription needs its "
        "`listen` address");
  }

 private:
  const std::unique_ptr<HttpClient> http_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::Connect(const HostPort& address,
                                                        const Access& access) {
  const auto unreachable = [&](absl::string_view cause) {
    return absl::UnavailableError(absl::StrCat(
        "cannot reach a node at ", address.ToString(), ": ", cause));
  };
  const TlsFiles& tls = access.tls;
  const bool any = access.protocol == Access::kAny;
  const bool only_ca = !tls.ca.empty() && tls.cert.empty() && tls.key.empty();
  const bool try_grpc = any && !only_ca;
  if (try_grpc) {
    auto channel = client_internal::ChannelTo(address.ToString(), tls);
    if (!channel.ok()) return Invalid(channel.status().message());
    auto over_grpc =
        std::make_unique<OverGrpc>(address.ToString(), *std::move(channel));
    const grpc_connectivity_state state = over_grpc->Shake();
    if (state == GRPC_CHANNEL_READY) return over_grpc;
    if (state != GRPC_CHANNEL_TRANSIENT_FAILURE)
      return unreachable("no answer within " + FormatDuration(kConnectTimeout));
  }
  const bool https = any ? !tls.empty() : access.protocol == Access::kHttps;
  auto http =
      HttpClient::Connect(address, kConnectTimeout,
                          {.token = access.token, .tls = https, .ca = tls.ca});
  if (absl::IsInvalidArgument(http.status())) return http.status();
  if (!http.ok()) return unreachable(http.status().message());
  const absl::StatusOr<HttpResponse> health =
      (*http)->Send({"GET", "/healthz"}, kConnectTimeout);
  if (!health.ok() || !IsFromGateway(*health)) {
    return unreachable(absl::StrCat(
        "something else is listening there, or a node that ",
        https && try_grpc
            ? "does not trust " + tls.cert
            : "needs TLS with --tls-ca, --tls-cert and --tls-key"));
  }
  return std::make_unique<OverHttp>(*std::move(http));
}

}  // namespace troupe::node
