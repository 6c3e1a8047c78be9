#ifndef TROUPE_NODE_SRC_CLI_CLIENT_H_
#define TROUPE_NODE_SRC_CLI_CLIENT_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "node/src/text.h"

namespace troupe::node {

// Makes the calls of gateway.proto, one at a time.
class Client {
 public:
  // `address` is either of a node's ports: gRPC or HTTP. Finding out which
  // sends no call, so none is ever made twice.
  static absl::StatusOr<std::unique_ptr<Client>> Connect(
      const HostPort& address);

  virtual ~Client() = default;

  virtual absl::Status Call(const std::string& name,
                            const google::protobuf::Message& request,
                            google::protobuf::Message& response,
                            Duration timeout) = 0;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_CLIENT_H_
