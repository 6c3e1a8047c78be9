#ifndef TROUPE_REMOTE_SRC_RESOLVER_H_
#define TROUPE_REMOTE_SRC_RESOLVER_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "troupe/core/mutex.h"
#include "troupe/remote/address.h"

namespace troupe::remote_internal {

// Turns addresses into gRPC targets with the system's resolver. gRPC's own asks
// DNS even for a name in the hosts file, so while DNS is down or slow it would
// outlast every dial. Thread-safe.
class Resolver : public std::enable_shared_from_this<Resolver> {
 public:
  using Done = std::function<void(const absl::StatusOr<std::string>& target)>;

  // Never blocks. `done` may run at once, or on a thread that nobody waits for,
  // since a lookup cannot be cancelled.
  void Resolve(const std::string& address, const Done& done);

 private:
  // Gives its place among those that wait for the address, or 0 for no room.
  size_t Enqueue(const std::string& address, const Done& done);
  std::vector<Done> TakeWaiting(const std::string& address);

  Mutex mutex_;
  // Dials that give up and come again share the lookup that is under way.
  std::map<std::string, std::vector<Done>> waiting_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_RESOLVER_H_
