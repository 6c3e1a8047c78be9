#ifndef TROUPE_CORE_SRC_DIRECTORY_H_
#define TROUPE_CORE_SRC_DIRECTORY_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "troupe/core/mutex.h"
#include "troupe/core/system.h"

namespace troupe::internal {

// Turns paths and URIs into references, and back. Thread-safe.
//
// An actor gets its incarnation id when its URI is first needed. Ids start at a
// random number, so those of an earlier process name nothing in this one.
class Directory {
 public:
  explicit Directory(Runtime& runtime);

  absl::StatusOr<AnyRef> Resolve(std::string_view path);
  AnyRef FromUri(std::string_view uri);
  std::string Uri(const AnyRef& ref);

  void Mount(std::string prefix, ActorSystem::Resolver resolve);
  void SetUriPrefix(std::string prefix);
  void Clear();

 private:
  absl::StatusOr<AnyRef> Walk(std::string_view path);

  Runtime& runtime_;
  Mutex mutex_;
  std::string uri_prefix_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::shared_ptr<const ActorSystem::Resolver>> mounts_
      ABSL_GUARDED_BY(mutex_);

  uint64_t last_id_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<uint64_t, AnyRef> by_id_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<const Recipient*, uint64_t> ids_ ABSL_GUARDED_BY(mutex_);
  // Finished actors are forgotten whenever the table has doubled.
  size_t sweep_at_ ABSL_GUARDED_BY(mutex_) = 0;
  bool cleared_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_DIRECTORY_H_
