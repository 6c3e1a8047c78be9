#ifndef TROUPE_NODE_SRC_GATEWAY_SESSION_CALLS_H_
#define TROUPE_NODE_SRC_GATEWAY_SESSION_CALLS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "node/src/gateway/ask_group.h"
#include "node/src/gateway/node_gateway.h"
#include "node/src/gateway/outlet.h"
#include "troupe/remote/internal/grpc_bytes.h"
#include "troupe/remote/internal/pieces.h"

namespace troupe::node {

// Begins the calls of one session, in order. Not thread-safe.
class SessionCalls {
 public:
  static constexpr int kMostCalls = 10'000;  // In a batch.

  SessionCalls(NodeGateway& gateway, std::shared_ptr<Outlet> outlet)
      : gateway_(gateway), outlet_(std::move(outlet)) {}

  // An error means that `batch` is no sound v1::Calls. On a worker, what goes
  // on to another node leaves in one frame.
  absl::Status Begin(const remote_internal::ReceivedBytes& batch);

  // What the receivers of tells have asked for, once that is worth a timer.
  Duration TakePause();

 private:
  // A form, with what has been looked up for all of its calls.
  struct Plan {
    const v1::Calls::Form* form = nullptr;
    size_t calls_left = 0;
    std::optional<TraceContext> trace;
    // Of LookUp, which sets the next four.
    std::optional<absl::Status> found;
    const MessageType* type = nullptr;
    Duration timeout{};
    AnyRef target;
    std::optional<AnyEntities> entities;
    RefPtr<AskGroup> asks;  // Not yet sealed.
  };

  // A call's message: the next bytes of `data`.
  struct Binary {
    remote_internal::PieceReader data;
    size_t bytes;
  };

  void BeginCall(Plan& plan, std::string_view id, Binary& binary);
  void Send(Plan& plan, std::string_view id, Binary& binary);
  absl::Status LookUp(Plan& plan);
  absl::StatusOr<Parcel> Unpack(Plan& plan, std::string_view id,
                                Binary& binary);
  void AnswerWhen(Future<Done> done);

  NodeGateway& gateway_;
  const std::shared_ptr<Outlet> outlet_;
  uint64_t last_ = 0;  // The number of the last call that has begun.
  Duration pause_{};

  // Of the present batch.
  std::vector<Plan> plans_;
  Instant start_;
  size_t told_ = 0;
  int unknown_types_ = 0;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_SESSION_CALLS_H_
