#include "node/src/gateway/grpc_service.h"

#include <atomic>
#include <future>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "node/src/gateway/grpc_streams.h"
#include "node/src/gateway/outlet.h"
#include "troupe/v1/gateway.grpc.pb.h"

namespace troupe::node {
namespace {

using Context = grpc::ServerContext;
using Empty = Gateway::Empty;

grpc::Status ToGrpc(Context& context, const absl::Status& status) {
  if (OutcomeOf(status) != Outcome::kAnswered) {
    context.AddTrailingMetadata(kOutcomeHeader, OutcomeName(OutcomeOf(status)));
  }
  return {static_cast<grpc::StatusCode>(status.code()), TextForClient(status)};
}

// Takes the trace from the call's metadata, if the request names none.
v1::SendRequest Traced(const Context& context, v1::SendRequest request) {
  if (!request.traceparent().empty()) return request;
  for (const auto& [key, value] : context.client_metadata()) {
    if (key == "traceparent")
      request.set_traceparent(value.data(), value.size());
    if (key == "tracestate") request.set_tracestate(value.data(), value.size());
  }
  return request;
}

// Synchronous, since gRPC's callback API can stall for 100 ms on an idle node.
class Service : public v1::Gateway::Service {
 public:
  explicit Service(NodeGateway& gateway) : gateway_(gateway) {}

  grpc::Status Ask(Context* context, const v1::SendRequest* request,
                   v1::Payload* response) override {
    return Await(*context, &Gateway::Ask, Traced(*context, *request),
                 *response);
  }
  grpc::Status Tell(Context* context, const v1::SendRequest* request,
                    Empty* response) override {
    return Await(*context, &Gateway::Tell, Traced(*context, *request),
                 *response);
  }
  grpc::Status ListMembers(Context* context, const Empty* request,
                           v1::ListMembersResponse* response) override {
    return Await(*context, &Gateway::ListMembers, *request, *response);
  }
  grpc::Status ListShards(Context* context,
                          const v1::ListShardsRequest* request,
                          v1::ListShardsResponse* response) override {
    return Await(*context, &Gateway::ListShards, *request, *response);
  }
  grpc::Status ListEntities(Context* context,
                            const v1::ListEntitiesRequest* request,
                            v1::ListEntitiesResponse* response) override {
    return Await(*context, &Gateway::ListEntities, *request, *response);
  }
  grpc::Status Leave(Context* context, const v1::LeaveRequest* request,
                     Empty* response) override {
    return Await(*context, &Gateway::Leave, *request, *response);
  }
  grpc::Status Down(Context* context, const v1::DownRequest* request,
                    Empty* response) override {
    return Await(*context, &Gateway::Down, *request, *response);
  }
  grpc::Status Invoke(Context* context, const v1::Payload* request,
                      v1::Payload* response) override {
    return Await(*context, &Gateway::Invoke, *request, *response);
  }

  grpc::Status Subscribe(Context* context, const v1::SubscribeRequest* request,
                         grpc::ServerWriter<v1::Publication>* stream) override {
    return Stream(*context, [&] {
      return ServeSubscription(gateway_, *context, *request, *stream);
    });
  }
  grpc::Status Session(
      Context* context,
      grpc::ServerReaderWriter<v1::Answers, v1::Calls>* stream) override {
    return Stream(*context, [&] {
      ServeSession(gateway_, *context, *stream);
      return absl::OkStatus();
    });
  }

 private:
  // Each call holds a thread, and a session two.
  static constexpr int kMaxCalls = 512;
  static constexpr int kMaxStreams = 512;
  static constexpr std::chrono::milliseconds kCancelCheck{100};

  template <class Serve>
  grpc::Status Stream(Context& context, Serve serve) {
    const absl::Cleanup release = [this] { --streams_; };
    return ToGrpc(
        context,
        ++streams_ <= kMaxStreams
            ? serve()
            : NotDelivered(absl::StatusCode::kResourceExhausted,
                           absl::StrCat("this node serves ", kMaxStreams,
                                        " streams of clients")));
  }

  template <class Method, class Request, class Response>
  grpc::Status Await(Context& context, Method method, const Request& request,
                     Response& response) {
    const absl::Cleanup release = [this] { --calls_; };
    if (++calls_ > kMaxCalls) {
      return ToGrpc(context,
                    NotDelivered(absl::StatusCode::kResourceExhausted,
                                 absl::StrCat("this node has ", kMaxCalls,
                                              " gRPC calls in flight")));
    }
    const auto promise =
        std::make_shared<std::promise<absl::StatusOr<Response>>>();
    auto future = promise->get_future();
    (gateway_.*method)(request, [promise](absl::StatusOr<Response> result) {
      promise->set_value(std::move(result));
    });
    // A server that shuts down cancels its calls, and waits for their threads.
    while (future.wait_for(kCancelCheck) != std::future_status::ready) {
      if (context.IsCancelled()) return grpc::Status::CANCELLED;
    }
    absl::StatusOr<Response> result = future.get();
    if (result.ok()) response = std::move(*result);
    return ToGrpc(context, result.status());
  }

  NodeGateway& gateway_;
  std::atomic<int> streams_ = 0;
  std::atomic<int> calls_ = 0;  // Only a count: it orders nothing.
};

}  // namespace

std::shared_ptr<grpc::Service> MakeGrpcService(NodeGateway& gateway) {
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  return std::make_shared<Service>(gateway);
}

}  // namespace troupe::node
