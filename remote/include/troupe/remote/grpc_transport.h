#ifndef TROUPE_REMOTE_GRPC_TRANSPORT_H_
#define TROUPE_REMOTE_GRPC_TRANSPORT_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "troupe/remote/tls_files.h"
#include "troupe/remote/transport.h"

namespace grpc {
class ServerCompletionQueue;
class Service;
}  // namespace grpc

namespace troupe {

struct GrpcOptions {
  // Port 0 takes a free one.
  std::string listen = "127.0.0.1:0";

  // Mutual TLS on every connection. Only certificates of nodes may act as
  // peers; others reach just `services`. New connections use renewed files.
  TlsFiles tls;
  // Permits a `listen` other than loopback with no `tls`.
  bool insecure = false;

  // Accepted ones, of peers and clients together. Each peer takes up to two.
  size_t max_connections = 4000;

  // Further services for the same server. They must outlive it.
  std::vector<grpc::Service*> services;
  // For their asynchronous methods: called once the server runs, with the queue
  // that the workers poll. Each tag must point to a std::function<void(bool
  // ok)>, of which a copy is run.
  std::function<void(grpc::ServerCompletionQueue&)> on_serving;
  // Called once stopping has cancelled their calls, while tags are still run.
  // It must wait until none of them can start another operation.
  std::function<void()> on_stopping;
};

// Carries frames over gRPC streams, on a server of its own. The system's
// workers poll the data lane, so it does not work with a manual system.
std::unique_ptr<Transport> MakeGrpcTransport(GrpcOptions options = {});

}  // namespace troupe

#endif  // TROUPE_REMOTE_GRPC_TRANSPORT_H_
