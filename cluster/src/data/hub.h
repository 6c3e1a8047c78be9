#ifndef TROUPE_CLUSTER_SRC_DATA_HUB_H_
#define TROUPE_CLUSTER_SRC_DATA_HUB_H_

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "cluster/src/data/service.h"
#include "troupe/cluster/replicated.h"

namespace troupe::data {

// A node's replicated data, and those who subscribe to its keys. Thread-safe.
class Hub final : public Service {
 public:
  static constexpr std::string_view kPath = "/system/replicated-data";

  explicit Hub(const ActorSystem& system) : Service(system, kPath) {}

  void Open(Remote& remote, Duration prune_after);
  void Close();

  absl::Status Subscribe(const std::string& key, const AnyRef& subscriber);
  void Unsubscribe(const std::string& key, const AnyRef& subscriber);
  void OnTerminated(const AnyRef& actor) override;

 private:
  struct Subscription {
    bool owed = false;  // A notice is being held back.
    bool deleted = false;
  };

  void OnNews(const Replica::News& news);
  void Notify(const std::string& key, const AnyRef& subscriber,
              const Change& change) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void PayNotice(const std::string& key, const AnyRef& subscriber);
  void Remove(const std::string& key, const AnyRef& subscriber)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;  // Taken before the replica's.
  std::map<std::string, absl::flat_hash_map<AnyRef, Subscription>>
      subscriptions_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<AnyRef, std::set<std::string>> keys_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace troupe::data

#endif  // TROUPE_CLUSTER_SRC_DATA_HUB_H_
