#ifndef TROUPE_SHARDING_SRC_TYPE_CONTEXT_H_
#define TROUPE_SHARDING_SRC_TYPE_CONTEXT_H_

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "troupe/core/path.h"
#include "troupe/core/system.h"
#include "troupe/sharding/sharding.h"

namespace troupe::sharding {

inline constexpr std::string_view kEntityPathPrefix = "/entity/";

// What the shards of one entity type share on a node. References to entities
// keep it alive.
struct TypeContext {
  std::string PathOf(std::string_view id) const {
    return std::string(kEntityPathPrefix) + type.name + "/" + PercentEncode(id);
  }

  Receipt Refuse(std::string_view id, Message message, DeadLetterReason reason,
                 std::string_view cause) const {
    return system->ReportDeadLetter(std::move(message), PathOf(id), reason,
                                    cause);
  }

  bool passivates() const {
    return type.options.passivate_after != kForever ||
           type.options.max_entities != 0;
  }

  const std::shared_ptr<ActorSystem> system;
  const EntityType type;
  // Has the sharding thread look at the shards. It calls nothing back.
  const std::function<void()> wake;
  std::weak_ptr<const Directory> directory;

  // Counts only: they order nothing.
  alignas(64) std::atomic<size_t> buffered = 0;
  std::atomic<size_t> live = 0;  // Entities that have not been asked to stop.
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_TYPE_CONTEXT_H_
