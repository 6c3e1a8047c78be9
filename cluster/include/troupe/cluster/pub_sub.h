#ifndef TROUPE_CLUSTER_PUB_SUB_H_
#define TROUPE_CLUSTER_PUB_SUB_H_

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "troupe/core/future.h"
#include "troupe/core/ref.h"
#include "troupe/core/time.h"

namespace troupe {

class ActorSystem;

struct SubscribeOptions {
  // With a group, the subscriber shares what is sent to PubSub::Groups with the
  // group's other members, and gets nothing that is sent to PubSub::Topic.
  std::string group;

  // While this much of its mail waits, further copies are dead letters. It is
  // judged by Recipient::Depth.
  size_t max_backlog_bytes = 64 << 20;

  // It outlasts the drop of a crashed node, which ends the wait for that node.
  Duration timeout = std::chrono::seconds(10);
};

// Where PubSub::One looks first.
enum class Prefer { kAnyNode, kThisNode };
// Whom PubSub::All leaves out.
enum class Skip { kNobody, kThisNode };

// The topics of a cluster, through this node. Delivery is at most once, and in
// order for each sender and subscriber. Cheap to copy, and thread-safe. It may
// outlive its node, and every call then fails.
//
//   troupe::PubSub pub_sub(System());
//   co_await pub_sub.Subscribe("news", Self());
//   pub_sub.Topic("news").Tell(headline);
class PubSub {
 public:
  // `system` is that of a node, or has ClusterServices.
  explicit PubSub(const ActorSystem& system);

  // A topic or group is named by 1 to 1024 bytes with no control characters.
  // The calls below fail with this error.
  static absl::Status CheckName(std::string_view name);
  // The same for a group, where empty means none.
  static absl::Status CheckGroup(std::string_view group);

  // Takes effect here at once, and ends when every member knows. After a
  // timeout it still holds, and spreads. It lasts until `subscriber` stops.
  // To subscribe again, with the same group, changes only the options.
  Future<Done> Subscribe(std::string_view topic, const AnyRef& subscriber,
                         const SubscribeOptions& options = {}) const;
  // Ends the subscription with the options' group, likewise.
  Future<Done> Unsubscribe(std::string_view topic, const AnyRef& subscriber,
                           const SubscribeOptions& options = {}) const;

  // Makes a local actor a registrant of its path, as Subscribe would. The
  // options have no group.
  Future<Done> Register(const AnyRef& actor,
                        const SubscribeOptions& options = {}) const;
  Future<Done> Unregister(const AnyRef& actor,
                          const SubscribeOptions& options = {}) const;

  // A message for which the references below find nobody is a dead letter. An
  // ask of the first three ends with Done once the copies are on their way.

  // Reaches each subscriber that has no group. Its path is /topic/NAME.
  AnyRef Topic(std::string_view topic) const;
  // Reaches one member of each group. Its path is /topic/NAME/groups.
  AnyRef Groups(std::string_view topic) const;
  // Reaches every registrant of `path`, such as "/user/cache".
  AnyRef All(std::string_view path, Skip skip = Skip::kNobody) const;
  // Reaches one registrant, which answers an ask.
  AnyRef One(std::string_view path, Prefer prefer = Prefer::kAnyNode) const;

  template <class M>
  bool Publish(std::string_view topic, M&& message) const {
    return Topic(topic).Tell(std::forward<M>(message));
  }

 private:
  AnyRef mediator_;
};

}  // namespace troupe

#endif  // TROUPE_CLUSTER_PUB_SUB_H_
