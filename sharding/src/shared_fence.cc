#include "sharding/src/shared_fence.h"

#include "troupe/core/settled.h"
#include "troupe/persistence/journal.h"

namespace troupe::sharding {

Future<Fence> SharedFence::Acquire(const ActorSystem& system) {
  std::optional<Future<Fence>> future;
  {
    const Lock lock(mutex_);
    if (fence_) return Settled<Fence>(*fence_);
    future = waiting_.emplace_back().GetFuture();
    if (waiting_.size() > 1) return *std::move(future);
  }
  if (const absl::StatusOr<Journal> journal = Journal::Of(system);
      journal.ok()) {
    journal->Claim(name_).Then([self = RefPtr(this)](auto claimed) {
      self->Settle(std::move(claimed));
    });
  } else {
    Settle(journal.status());
  }
  return *std::move(future);
}

void SharedFence::Settle(absl::StatusOr<Fence> claimed) {
  if (!claimed.ok()) {
    claimed = absl::Status(claimed.status().code(),
                           "shard " + name_ +
                               " could not be claimed in the journal: " +
                               std::string(claimed.status().message()));
  }
  std::vector<Promise<Fence>> waiting;
  {
    const Lock lock(mutex_);
    if (claimed.ok()) fence_ = *claimed;
    waiting.swap(waiting_);
  }
  for (Promise<Fence>& promise : waiting) promise.Set(claimed);
}

void SharedFence::Forget(const Fence& fence) {
  const Lock lock(mutex_);
  if (fence_ && fence_->epoch == fence.epoch) fence_.reset();
}

}  // namespace troupe::sharding
