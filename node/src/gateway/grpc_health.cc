// gRPC's own health service needs a setting for the whole process, and starts
// threads that would take the sockets away from the workers.
#include <atomic>
#include <chrono>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "node/src/gateway/grpc_service.h"

namespace troupe::node {
namespace {

using Request = grpc::health::v1::HealthCheckRequest;
using Response = grpc::health::v1::HealthCheckResponse;

class Health final : public grpc::health::v1::Health::Service {
 public:
  explicit Health(const Gateway& gateway) : gateway_(gateway) {}

  grpc::Status Check(grpc::ServerContext*, const Request* request,
                     Response* response) override {
    response->set_status(StatusOf(*request));
    return response->status() == Response::SERVICE_UNKNOWN
               ? grpc::Status(grpc::NOT_FOUND, "there is no such service")
               : grpc::Status::OK;
  }

  grpc::Status Watch(grpc::ServerContext* context, const Request* request,
                     grpc::ServerWriter<Response>* stream) override {
    const absl::Cleanup release = [this] { --watches_; };
    if (++watches_ > kMostWatches)
      return {grpc::RESOURCE_EXHAUSTED, "too many are watching"};
    Response last;
    while (!context->IsCancelled()) {
      if (const auto status = StatusOf(*request); status != last.status()) {
        last.set_status(status);
        stream->Write(last);
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    return grpc::Status::CANCELLED;
  }

 private:
  // Each holds a thread.
  static constexpr int kMostWatches = 128;

  Response::ServingStatus StatusOf(const Request& request) const {
    if (!request.service().empty() && request.service() != "troupe.v1.Gateway")
      return Response::SERVICE_UNKNOWN;
    return gateway_.Readiness().ok() ? Response::SERVING
                                     : Response::NOT_SERVING;
  }

  const Gateway& gateway_;
  std::atomic<int> watches_ = 0;
};

}  // namespace

std::shared_ptr<grpc::Service> MakeHealthService(const Gateway& gateway) {
  return std::make_shared<Health>(gateway);
}

}  // namespace troupe::node
