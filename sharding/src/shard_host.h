#ifndef TROUPE_SHARDING_SRC_SHARD_HOST_H_
#define TROUPE_SHARDING_SRC_SHARD_HOST_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "troupe/cluster/view.h"
#include "troupe/sharding/options.h"

namespace troupe::sharding {

// What a region commands: one entity type's gates and entities on this node.
// The runtime is one form of it, and the simulator's model is the other. Each
// call takes effect before it returns, and none calls back into the region.
class ShardHost {
 public:
  // Gates, which start closed.

  // Sends what is buffered to `owner`, and from now on all else. Each message
  // carries the number `view`.
  virtual void OpenRemote(int shard, const Member& owner, uint64_t view) = 0;
  virtual void OpenLocal(int shard) = 0;
  // Before opening: whether the gate lets through only what entities send, and
  // goes on buffering the rest.
  virtual void SetNarrow(int shard, bool narrow) = 0;
  // How many asks entities have ever made at a gate that was narrow or closed.
  virtual uint64_t EntityAsks() const = 0;
  // Buffers from now on.
  virtual void Close(int shard) = 0;
  // Makes dead letters of what is buffered and of all else, since this node is
  // leaving and the shard has nowhere to go.
  virtual void Refuse(int shard) = 0;
  // Whether anything went to another node since the last call.
  virtual bool TakeUsed(int shard) = 0;
  virtual bool Buffering() const = 0;

  // Ownership.

  // How many run in the shards that are not draining.
  virtual size_t Entities() const = 0;
  // False while entities that were discarded are still stopping.
  virtual bool CanStart(int shard) = 0;
  // Takes the shard up, with the parcel that its last owner released, if any.
  // Messages that carry a view before `view` must be refused: they were under
  // way when their sender or receiver was dropped, and may have been overtaken.
  virtual void Start(int shard, std::string parcel, uint64_t view) = 0;
  // Has the entities finish their mail and save their state.
  virtual void Drain(int shard) = 0;
  // Calls a drain off. Nothing is lost.
  virtual void Resume(int shard) = 0;
  // If the drain has finished, gives the shard up and returns its parcel. The
  // host calls ShardProtocol::Tick() soon after this becomes possible.
  virtual std::optional<std::string> Release(int shard) = 0;
  // Gives the shard up at once, with its mail and state.
  virtual void Discard(int shard) = 0;

 protected:
  ~ShardHost() = default;
};

// An entity type as this node has it.
struct LocalType {
  std::string name;
  EntityOptions options;
  ShardHost* host = nullptr;
};

// It only grows, and its elements stay where they are.
using LocalTypes = std::deque<LocalType>;

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_SHARD_HOST_H_
