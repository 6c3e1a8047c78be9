// Where the messages for one topic or path go, and how they get there.
#ifndef TROUPE_CLUSTER_SRC_PUBSUB_ROUTE_H_
#define TROUPE_CLUSTER_SRC_PUBSUB_ROUTE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/src/pubsub/fan_out.h"
#include "troupe/core/message.h"
#include "troupe/remote/remote.h"
#include "troupe/v1/replication.pb.h"

namespace troupe::pubsub {

// What is subscribed to: a kind, and then a topic's name or a path.
using Subject = std::string;
inline constexpr char kTopicKind = 't';
inline constexpr char kGroupsKind = 'g';
inline constexpr char kPathKind = 'p';

// How a message spreads among those who subscribe to its subject. On the wire
// it is the first byte of the key, and the subject the rest.
enum class Mode : char {
  kEveryone = '*',
  kOtherNodes = '-',
  kEachGroup = 'g',
  kOne = '1',
  kNearest = 'n',
};

struct Destination {
  Mode mode() const { return static_cast<Mode>(key[0]); }
  std::string_view subject() const { return std::string_view(key).substr(1); }

  std::string key;
  std::string path;
};

// Never changes: the mediator makes a new one. Thread-safe.
struct Route {
  struct Host {
    size_t node;  // In `nodes`.
    size_t members;
    int rank;  // Only the hosts with the lowest are chosen from.
  };
  // Those with no group are one with no name.
  struct Group {
    std::string name;
    std::vector<std::shared_ptr<Subscriber>> locals;
    std::vector<Host> hosts;  // Other nodes.
  };

  // Sends a message of this node. Its ask is answered, or passed on.
  Receipt Send(ActorSystem& system, const Destination& to,
               Message message) const;
  // Hands a message of another node to the subscribers here.
  Receipt Receive(ActorSystem& system, const Destination& to,
                  const v1::FanOut& publication, Message message) const;

  std::vector<Group> groups;  // Sorted by name.
  std::vector<Channel> nodes;
  int local_rank = 0;
  std::shared_ptr<Audience> ungrouped;  // The locals with no group, if any.
  std::shared_ptr<FanOut> fan_out;
};

}  // namespace troupe::pubsub

#endif  // TROUPE_CLUSTER_SRC_PUBSUB_ROUTE_H_
