#ifndef TROUPE_NODE_SRC_CLI_CLIENT_H_
#define TROUPE_NODE_SRC_CLI_CLIENT_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "node/src/text.h"
#include "troupe/remote/tls_files.h"

namespace troupe::v1 {
class Publication;
class SubscribeRequest;
}  // namespace troupe::v1

namespace troupe::node {

// How to reach a node.
struct Access {
  enum Protocol { kAny, kHttp, kHttps };

  // kAny tries gRPC and then HTTP, both with TLS if there is a `tls.ca`.
  Protocol protocol = kAny;
  TlsFiles tls;       // HTTPS needs at most its `ca`.
  std::string token;  // For HTTP.
};

// Makes the calls of gateway.proto, one at a time.
class Client {
 public:
  // `address` is either of a node's ports: gRPC or HTTP. Finding out which
  // sends no call, so none is ever made twice. Credentials that cannot be
  // used are an InvalidArgument.
  static absl::StatusOr<std::unique_ptr<Client>> Connect(
      const HostPort& address, const Access& access = {});

  virtual ~Client() = default;

  virtual absl::Status Call(const std::string& name,
                            const google::protobuf::Message& request,
                            google::protobuf::Message& response,
                            Duration timeout) = 0;

  // Calls `take` for each item, until that returns false or the stream fails.
  using Take = std::function<bool(const v1::Publication&)>;
  virtual absl::Status Subscribe(const v1::SubscribeRequest& request,
                                 const Take& take) = 0;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_CLIENT_H_
