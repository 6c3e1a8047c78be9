#ifndef TROUPE_CLUSTER_SRC_SEED_RESOLVER_H_
#define TROUPE_CLUSTER_SRC_SEED_RESOLVER_H_

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"

namespace troupe::membership {

// Looks a name up again and again on a thread of its own, since a lookup may
// block for longer than a lease lasts.
class SeedResolver {
 public:
  // Sorted HOST:PORT, all of one family so that no node counts twice.
  using Answer = absl::StatusOr<std::vector<std::string>>;

  // `on_change` runs on that thread, and never after the destructor.
  SeedResolver(std::string host, int port, bool prefer_ipv6,
               std::function<void(Answer)> on_change);
  // Does not wait for a lookup that is under way.
  ~SeedResolver();

 private:
  struct Shared;

  const std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_SEED_RESOLVER_H_
