// The consumer's end of reliable delivery.
#ifndef TROUPE_SHARDING_SRC_INTAKE_H_
#define TROUPE_SHARDING_SRC_INTAKE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "troupe/core/mutex.h"
#include "troupe/core/system.h"

namespace troupe::sharding {

// Hands the messages of batches to their consumers, each after the last has
// been answered, and leaves out those that have been. Thread-safe.
class Intake final : public RefCounted {
 public:
  // `saved` is empty, or from Save().
  Intake(std::shared_ptr<ActorSystem> system, const std::string& saved);

  // `batch` is an ask with a v1::DeliveryBatch, and `name` stands for
  // `consumer`. It delivers nothing before it returns, so a lock may be held.
  void Take(Message batch, std::string name, AnyRef consumer);

  std::string Save();

 private:
  class Round;
  // The consumer's name, and the stream.
  using Key = std::pair<std::string, std::string>;
  struct Mark {
    uint64_t through = 0;
    Instant last_use;
    bool busy = false;  // A round is under way.
    AnyRef producer;    // Who waits for the end of that round.
  };

  void Prune(Instant now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::shared_ptr<ActorSystem> system_;
  Mutex mutex_;
  absl::flat_hash_map<Key, Mark> marks_ ABSL_GUARDED_BY(mutex_);
  Instant next_prune_ ABSL_GUARDED_BY(mutex_);
};

// Takes the batches for a node's actors that are no entities.
inline constexpr char kDeskPath[] = "/system/delivery";

// Starts it, unless it runs already.
void StartDesk(ActorSystem& system);

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_INTAKE_H_
