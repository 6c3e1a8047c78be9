#include "node/src/gateway/grpc_service.h"

#include <atomic>
#include <future>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "node/src/gateway/grpc_call.h"
#include "node/src/gateway/grpc_sends.h"
#include "node/src/gateway/grpc_streams.h"

namespace troupe::node {
namespace {

using Context = grpc::ServerContext;
using Empty = Gateway::Empty;

// The calls that are rare or slow, each on a thread of gRPC's. Its callback API
// can stall for 100 ms on an idle node.
class Service : public AsyncMethods {
 public:
  explicit Service(NodeGateway& gateway) : gateway_(gateway) {}

  void Serve(grpc::ServerCompletionQueue& queue) {
    const Serving serving = {*this, queue, gateway_, streams_, live_};
    ServeSessions(serving);
    ServeSends(serving);
  }

  void AwaitAsyncCalls() { live_.AwaitNone(); }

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
    const absl::StatusOr<StreamCount::Place> place = streams_.Enter();
    return ToGrpc(*context, place.ok() ? ServeSubscription(gateway_, *context,
                                                           *request, *stream)
                                       : place.status());
  }

 private:
  static constexpr int kMaxCalls = 512;
  static constexpr std::chrono::milliseconds kCancelCheck{100};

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
  StreamCount streams_;
  LiveCalls live_;
  std::atomic<int> calls_ = 0;  // Only a count: it orders nothing.
};

}  // namespace

GrpcService MakeGrpcService(NodeGateway& gateway) {
  const auto service = std::make_shared<Service>(gateway);
  return {service, std::bind_front(&Service::Serve, service),
          std::bind_front(&Service::AwaitAsyncCalls, service)};
}

}  // namespace troupe::node
