#ifndef TROUPE_SHARDING_SRC_SHARED_FENCE_H_
#define TROUPE_SHARDING_SRC_SHARED_FENCE_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "troupe/core/mutex.h"
#include "troupe/core/system.h"
#include "troupe/persistence/store.h"

namespace troupe::sharding {

// One claim in the journal, made when it is first needed, for all the entities
// of a shard. Thread-safe.
class SharedFence final : public RefCounted {
 public:
  explicit SharedFence(std::string name) : name_(std::move(name)) {}

  // If the claim fails, the next call makes another.
  Future<Fence> Acquire(const ActorSystem& system);
  // The store has refused `fence`: a former owner's claim came late.
  void Forget(const Fence& fence);

 private:
  void Settle(absl::StatusOr<Fence> claimed);

  const std::string name_;
  Mutex mutex_;
  std::optional<Fence> fence_ ABSL_GUARDED_BY(mutex_);
  std::vector<Promise<Fence>> waiting_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_SHARED_FENCE_H_
