#ifndef TROUPE_SHARDING_SRC_SHARD_PROTOCOL_H_
#define TROUPE_SHARDING_SRC_SHARD_PROTOCOL_H_

#include <functional>
#include <memory>
#include <vector>

#include "sharding/src/outbox.h"
#include "sharding/src/shard_host.h"

namespace troupe::sharding {

// All that a node decides about shards: a region for each incarnation, and the
// coordinator while it is the oldest member. It has no thread, clock or socket,
// so the daemon and the simulator run it alike. Not thread-safe.
class ShardProtocol {
 public:
  // While it is not Idle(), Tick() is due this often.
  static constexpr Duration kTickInterval = std::chrono::milliseconds(10);

  // Carried state travels in pieces of `piece_bytes`.
  explicit ShardProtocol(size_t piece_bytes);
  ~ShardProtocol();

  // Adds a type at any time, or lets one that only routed change its options,
  // though not its host or shard count. All members agree on shard counts.
  void Declare(LocalType type);

  // As in ClusterListener.
  void OnView(std::shared_ptr<const View> view, MemberId self, Instant now);
  void OnUnreachable(std::vector<MemberId> members);
  void OnDropped();

  void Receive(const v1::ShardingPacket& packet, Instant now);
  void Tick(Instant now);

  // Call it after an event, or a batch of them: it finishes their work, and
  // passes on the packets for other nodes.
  void Flush(Instant now, const std::function<void(Outgoing&)>& send);

  bool Idle() const;
  // Whether the node is leaving, and may now go with nothing lost.
  bool HandedOff() const;

 private:
  struct Incarnation;

  LocalTypes types_;
  const size_t piece_bytes_;
  std::unique_ptr<Incarnation> current_;
  // The last update for an incarnation that has yet to see its first view.
  v1::ShardingPacket early_;
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_SHARD_PROTOCOL_H_
