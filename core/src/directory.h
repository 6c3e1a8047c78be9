#ifndef TROUPE_CORE_SRC_DIRECTORY_H_
#define TROUPE_CORE_SRC_DIRECTORY_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "troupe/core/internal/sweeper.h"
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
  // Makes a path of a URI of this node, and leaves all else as it is.
  std::string_view Localize(std::string_view uri);
  AnyRef FromUri(std::string_view uri);
  std::string Uri(const AnyRef& ref);

  void Mount(std::string prefix, ActorSystem::Resolver resolve);
  void SetUriPrefix(std::string prefix);
  void Clear();

 private:
  std::string_view LocalizeLocked(std::string_view uri) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<AnyRef> Walk(std::string_view path);

  Runtime& runtime_;
  Mutex mutex_;
  std::string uri_prefix_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::shared_ptr<const ActorSystem::Resolver>> mounts_
      ABSL_GUARDED_BY(mutex_);

  uint64_t last_id_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<uint64_t, AnyRef> by_id_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<const Recipient*, uint64_t> ids_ ABSL_GUARDED_BY(mutex_);
  Sweeper sweeper_ ABSL_GUARDED_BY(mutex_);  // Forgets finished actors.
  bool cleared_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_DIRECTORY_H_
