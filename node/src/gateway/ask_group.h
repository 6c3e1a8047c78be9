#ifndef TROUPE_NODE_SRC_GATEWAY_ASK_GROUP_H_
#define TROUPE_NODE_SRC_GATEWAY_ASK_GROUP_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "node/src/gateway/node_gateway.h"
#include "node/src/gateway/outlet.h"

namespace troupe::node {

// Asks of one session that begin together, with one type and one timeout, and
// so share a timer. Their answers go straight to the outlet. One thread adds
// them and then calls Seal; they end on any.
class AskGroup final : public RefCounted {
 public:
  // Room is for `asks`, but for few enough that a slow one pins little.
  AskGroup(NodeGateway& gateway, std::shared_ptr<Outlet> outlet,
           const MessageType& type, Duration timeout, size_t asks);

  bool full() const { return added_ == slots_.size(); }

  // Sends a call that has entered the gateway. It exits when it is answered.
  void Ask(uint64_t call, Parcel parcel, std::unique_ptr<Span> span);
  // Starts the timer. No more may be added.
  void Seal();

 private:
  class Caller;
  struct Slot {
    uint64_t call = 0;
    AnyRef target;
    std::unique_ptr<Span> span;
    // Whoever sets it answers the call.
    std::atomic<bool> ended = false;
  };

  void Answer(Slot& slot, const absl::StatusOr<Message>& reply);
  // Fails those that are left, since time is up or the system has shut down.
  void EndAll(bool expired);
  void CountDown(size_t count);

  NodeGateway& gateway_;  // Outlives every call in flight.
  const std::shared_ptr<ActorSystem> system_;
  const MessageType& type_;
  const Duration timeout_;
  const Instant start_;
  std::vector<Slot> slots_;
  size_t added_ = 0;
  // The slots that are not done with, and one more until Seal. Whoever takes it
  // to 0 has the targets and these two to itself.
  std::atomic<size_t> left_;
  std::shared_ptr<Outlet> outlet_;
  Timer timer_;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_ASK_GROUP_H_
