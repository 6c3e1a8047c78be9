#ifndef TROUPE_SHARDING_SRC_CATALOG_H_
#define TROUPE_SHARDING_SRC_CATALOG_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "sharding/src/directory.h"
#include "troupe/core/mutex.h"

namespace troupe::sharding {

// The entity types and singletons of this node, by type name. Thread-safe.
class Catalog {
 public:
  using Entry = std::shared_ptr<const Directory>;
  using Entries = std::map<std::string, Entry, std::less<>>;

  void Add(Entry directory);
  Entries All() const;
  // Null if there is none.
  Entry Find(std::string_view type) const;

  // These take what a user wrote, and their errors list what there is.
  absl::StatusOr<Entry> EntityType(std::string_view name) const;
  absl::StatusOr<AnyRef> Singleton(std::string_view name) const;
  absl::StatusOr<AnyRef> ResolveEntity(std::string_view path) const;

 private:
  absl::Status Unknown(std::string_view name, bool singleton) const;

  mutable Mutex mutex_;
  Entries entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_CATALOG_H_
