#ifndef TROUPE_CLUSTER_SRC_PUBSUB_MEDIATOR_H_
#define TROUPE_CLUSTER_SRC_PUBSUB_MEDIATOR_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cluster/src/data/service.h"
#include "cluster/src/pubsub/registry.h"
#include "cluster/src/pubsub/route.h"
#include "troupe/cluster/pub_sub.h"

namespace troupe::pubsub {

// A node's subscribers, and its routes to those of other nodes. No actor is on
// a message's way. Thread-safe.
class Mediator final : public data::Service {
 public:
  static constexpr std::string_view kPath = "/system/pub-sub";

  explicit Mediator(const ActorSystem& system) : Service(system, kPath) {}

  void Open(Remote& remote);
  void Close();

  void Add(const Subject& subject, const AnyRef& subscriber,
           const SubscribeOptions& options);
  void Remove(const Subject& subject, const AnyRef& subscriber,
              const std::string& group);
  // Calls `done` once every member knows of the changes so far.
  void AwaitKnown(Duration timeout, data::Callback done);
  void OnTerminated(const AnyRef& actor) override;

  Receipt Send(const Destination& to, Message message);

  uint64_t sent() const { return sent_; }
  size_t subscribers() const;

 private:
  using Members = absl::flat_hash_map<AnyRef, std::shared_ptr<Subscriber>>;
  using Groups = std::map<std::string, Members>;

  void OnNews(const data::Replica::News& news);
  void OnMembership(std::shared_ptr<const ClusterState> state)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Receipt Receive(const std::string& from, std::string_view key,
                  Message message);

  void Erase(const Subject& subject, const std::string& group,
             const AnyRef& subscriber) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Announce(const Subject& subject, const std::string& group, size_t count)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Null once it is closed.
  std::shared_ptr<const Route> RouteOf(std::string_view subject)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Route MakeRoute(std::string_view subject)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Receipt Follow(const Route* route, const Destination& to, Message message);

  void BeginHolding() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReleaseHeld();

  const std::shared_ptr<FanOut> fan_out_ = std::make_shared<FanOut>(*System());
  std::atomic<uint64_t> sent_ = 0;

  mutable Mutex mutex_;  // Taken before the replica's.
  Remote* remote_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::shared_ptr<const ClusterState> state_ ABSL_GUARDED_BY(mutex_) =
      std::make_shared<const ClusterState>();
  std::map<MemberId, const Member*> members_ ABSL_GUARDED_BY(mutex_);
  std::map<Subject, Groups, std::less<>> locals_ ABSL_GUARDED_BY(mutex_);
  // The subjects and groups of each subscriber.
  absl::flat_hash_map<AnyRef, std::set<std::pair<Subject, std::string>>>
      subscriptions_ ABSL_GUARDED_BY(mutex_);
  // Made on first use, and only for subjects that have subscribers.
  absl::flat_hash_map<Subject, std::shared_ptr<const Route>> routes_
      ABSL_GUARDED_BY(mutex_);
  uint64_t routed_for_ ABSL_GUARDED_BY(mutex_) =
      0;  // A Replica::latest_number.

  // A node that has just joined does not know yet who subscribes, so what it
  // sends waits for a moment.
  bool holding_ ABSL_GUARDED_BY(mutex_) = false;
  Instant hold_until_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::pair<Destination, Message>> held_ ABSL_GUARDED_BY(mutex_);
  size_t held_bytes_ ABSL_GUARDED_BY(mutex_) = 0;

  // The last that was received. These belong to the data lane.
  Destination arrival_;
  std::string type_name_;
  const MessageType* type_ = nullptr;
};

// The reference at /topic/... or /system/registrants/...
absl::StatusOr<AnyRef> ResolveDestination(const AnyRef& mediator,
                                          std::string_view path);
// The path of the destination with this key.
std::string PathOf(std::string_view key);

inline constexpr char kTopicPrefix[] = "/topic/";
inline constexpr char kRegistrantsPrefix[] = "/system/registrants/";

}  // namespace troupe::pubsub

#endif  // TROUPE_CLUSTER_SRC_PUBSUB_MEDIATOR_H_
