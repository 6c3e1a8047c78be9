// A singleton runs as an entity type with one shard and one entity, whose id is
// the singleton's name.
#ifndef TROUPE_SHARDING_SRC_SINGLETON_H_
#define TROUPE_SHARDING_SRC_SINGLETON_H_

#include <string>
#include <string_view>

#include "troupe/sharding/options.h"

namespace troupe::sharding {

inline constexpr std::string_view kSingletonPathPrefix = "/singleton/";
// No name of a user's entity type has a colon.
inline constexpr std::string_view kSingletonTypePrefix = "singleton:";

inline std::string SingletonTypeName(std::string_view name) {
  return std::string(kSingletonTypePrefix).append(name);
}

inline bool IsSingleton(std::string_view type) {
  return type.starts_with(kSingletonTypePrefix);
}

inline std::string_view SingletonName(std::string_view type) {
  return type.substr(kSingletonTypePrefix.size());
}

inline EntityOptions ToEntityOptions(const SingletonOptions& options) {
  return {.shards = 1,
          .role = options.role,
          .proxy_only = options.proxy_only,
          .buffer_limit = options.buffer_limit,
          .stored_as = options.stored_as};
}

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_SINGLETON_H_
