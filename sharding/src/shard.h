#ifndef TROUPE_SHARDING_SRC_SHARD_H_
#define TROUPE_SHARDING_SRC_SHARD_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "sharding/src/residents.h"
#include "sharding/src/type_context.h"
#include "troupe/core/mutex.h"
#include "troupe/remote/remote.h"

namespace troupe::sharding {

// What stands between a sender and one shard's entities on each node: a gate, a
// buffer, and the entities themselves if they live here. A sender takes its one
// lock and enqueues straight to a mailbox or a connection, so once Close() has
// returned, nobody is still on the way through. Thread-safe.
class Shard final : public RefCounted {
 public:
  // Holds the lock. Dead letters wait for its end, since they run users' code.
  class Guard {
   public:
    explicit Guard(Shard& shard) : lock_(shard.lock_) {}

   private:
    DeferDeadLetters defer_;
    Lock<SpinLock> lock_;
  };

  // How an entity is named between nodes: its id, and the sender's view.
  struct Key {
    static std::optional<Key> Parse(std::string_view bytes);

    uint32_t view;
    std::string_view id;
  };

  explicit Shard(std::shared_ptr<TypeContext> context)
      : context_(std::move(context)) {}

  TypeContext& context() const { return *context_; }

  // From this node.
  Receipt Send(std::string_view id, Message message);
  // From another.
  Receipt Receive(const Key& key, Message message);

  // As in ShardHost.
  void OpenRemote(Channel channel, uint64_t view);
  void OpenLocal();
  void SetNarrow(bool narrow);
  void Close();
  void Refuse();
  bool TakeUsed();
  bool CanStart();
  void Start(RefPtr<Residents> residents, SavedStates states, uint64_t view);
  void Drain();
  void Resume();
  std::optional<SavedStates> GiveUp();
  void Discard();

  // For the only shard of a type, while it has never lived here.
  void Redefine(const EntityType& type);

  // Fails the buffered asks whose time is nearly up, as not delivered. That
  // tells their senders more than a timeout would.
  void ExpireAsks(Instant now);

  // Discards and refuses everything, for good.
  void Shutdown();

  // Calls `use(Residents&)` under the lock, if the shard lives here.
  template <class Use>
  void WithResidents(Use use) {
    const Guard guard(*this);
    if (residents_) use(*residents_);
  }

  // Buffers a stopped entity's mail ahead of all else. The lock must be held.
  void Requeue(const std::string& id, std::vector<Message> mail);

 private:
  enum class Route : uint8_t { kLocal, kRemote, kClosed, kRefused };
  struct Waiting {
    std::string id;
    Message message;
    Instant expiry = Instant::max();
    bool from_entity = false;
    const Recipient* sender = nullptr;  // Only compared.
  };

  Route route() const { return route_.load(std::memory_order_relaxed); }
  Receipt Pass(std::string_view id, Message message);
  Receipt Forward(std::string_view id, Message message);
  Receipt Hold(std::string_view id, Message message);
  void Open(Route route);

  SpinLock lock_;
  // Written under the lock. Other shards read it without, as a hint.
  std::atomic<Route> route_ = Route::kClosed;
  bool narrow_ = false;
  bool used_ = false;
  uint32_t route_view_ = 0;
  uint32_t start_view_ = 0;
  RefPtr<Residents> residents_;
  Channel channel_;

  std::vector<Waiting> requeued_;
  std::vector<Waiting> buffer_;
  absl::flat_hash_set<const Recipient*> senders_in_buffer_;
  Instant next_expiry_ = Instant::max();
  RefPtr<Residents> discarded_;  // Until the last of them has stopped.
  const std::shared_ptr<TypeContext> context_;
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_SHARD_H_
