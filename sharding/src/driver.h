#ifndef TROUPE_SHARDING_SRC_DRIVER_H_
#define TROUPE_SHARDING_SRC_DRIVER_H_

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "sharding/src/entity_host.h"
#include "sharding/src/shard_protocol.h"
#include "troupe/cluster/internal/event_queue.h"
#include "troupe/cluster/listener.h"

namespace troupe::sharding {

// Work for the sharding thread.
using Inbox = internal::EventQueue<absl::AnyInvocable<void(ShardProtocol&)>>;

// Runs the protocol against a real cluster, network and clock. It has a thread
// of its own, so that busy actors delay no failover, and that thread sleeps
// while nothing moves.
class Driver final : public ClusterListener {
 public:
  // `remote` outlives it.
  Driver(Remote& remote, std::shared_ptr<Inbox> inbox);
  ~Driver() override;

  // Runs `type` on `host`, which outlives the driver, under the actor `root`.
  // It may be called again for a singleton that has only routed so far.
  // Thread-safe.
  void Declare(EntityHost& host, EntityType type, AnyRef root);

  void OnView(const std::shared_ptr<const View>& view, MemberId self) override;
  void OnLease(Instant until) override;
  void OnUnreachable(const std::vector<MemberId>& members) override;
  void OnLeaving(std::function<void()> done) override;
  void OnDropped() override;

 private:
  void Run();
  void Send(Outgoing& outgoing);

  Remote& remote_;
  const std::shared_ptr<Inbox> inbox_;

  // The membership thread's. Each incarnation has its own, so that no entity of
  // an old one can run under a new lease.
  std::shared_ptr<Gate> lease_;
  // The sharding thread's.
  std::vector<EntityHost*> hosts_;
  std::shared_ptr<Gate> hosts_lease_;
  std::function<void()> on_handed_off_;

  std::thread thread_;
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_DRIVER_H_
