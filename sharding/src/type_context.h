#ifndef TROUPE_SHARDING_SRC_TYPE_CONTEXT_H_
#define TROUPE_SHARDING_SRC_TYPE_CONTEXT_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "sharding/src/singleton.h"
#include "troupe/core/path.h"
#include "troupe/core/system.h"
#include "troupe/sharding/reminder.h"
#include "troupe/sharding/sharding.h"

namespace troupe::sharding {

inline constexpr std::string_view kEntityPathPrefix = "/entity/";

inline bool IsShardedPath(std::string_view path) {
  return path.starts_with(kEntityPathPrefix) ||
         path.starts_with(kSingletonPathPrefix);
}

// The type's name in the journal.
inline std::string StoredName(const EntityType& type) {
  const std::string& name = type.options.stored_as;
  if (name.empty()) return type.name;
  return IsSingleton(type.name) ? SingletonTypeName(name) : name;
}

inline bool TakesReminders(const EntityType& type) {
  return std::ranges::count(type.props.AcceptedTypes(), &kTypeOf<Reminder>) > 0;
}

// Whether each shard has a registry in the journal.
inline bool NeedsRegistry(const EntityType& type) {
  return type.options.remember_entities || TakesReminders(type);
}

// What is counted for metrics.
enum class Event {
  kShardStarted,
  kShardReleased,
  kMoveCalledOff,
  kPassivated,
  kReminded
};
inline constexpr size_t kEvents = 5;

// What the shards of one entity type share on a node. References to entities
// keep it alive.
struct TypeContext {
  std::string PathOf(std::string_view id) const {
    const std::string folder =
        singleton ? std::string(kSingletonPathPrefix)
                  : std::string(kEntityPathPrefix) + type.name + "/";
    return folder + PercentEncode(id);
  }

  Receipt Refuse(std::string_view id, Message message, DeadLetterReason reason,
                 std::string_view cause) const {
    return system->ReportDeadLetter(std::move(message), PathOf(id), reason,
                                    cause);
  }

  Duration passivate_after() const {
    const bool by_default = persistent.load(std::memory_order_relaxed) &&
                            !singleton && !type.options.remember_entities;
    return type.options.passivate_after.value_or(
        by_default ? kPersistentPassivateAfter : kForever);
  }
  bool passivates() const {
    return passivate_after() != kForever || type.options.max_entities != 0;
  }

  void Count(Event event) {
    events[static_cast<size_t>(event)].fetch_add(1, std::memory_order_relaxed);
  }

  // Has the sharding thread look at the buffered asks no later than `time`.
  void ExpireBy(Instant time) {
    for (Instant next = next_expiry; time < next;) {
      if (next_expiry.compare_exchange_weak(next, time)) return wake();
    }
  }

  const std::shared_ptr<ActorSystem> system;
  // It changes only in EntityHost::Redefine.
  EntityType type;
  // Has the sharding thread look at the shards. It calls nothing back.
  const std::function<void()> wake;
  const bool singleton = IsSingleton(type.name);
  std::weak_ptr<const Directory> directory;
  // An entity of the type has been seen to use the journal.
  std::atomic<bool> persistent = false;
  std::atomic<Instant> next_expiry = Instant::max();

  // Counts only: they order nothing.
  alignas(64) std::atomic<size_t> buffered = 0;
  std::atomic<size_t> live = 0;  // Entities that have not been asked to stop.
  std::atomic<int> hosted = 0;   // Shards.
  std::atomic<uint64_t> entity_asks = 0;  // As in ShardHost.
  std::array<std::atomic<uint64_t>, kEvents> events = {};
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_TYPE_CONTEXT_H_
