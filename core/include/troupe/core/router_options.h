#ifndef TROUPE_CORE_ROUTER_OPTIONS_H_
#define TROUPE_CORE_ROUTER_OPTIONS_H_

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "troupe/core/message.h"
#include "troupe/core/time.h"

namespace troupe {

// Which routees get a message.
enum class Routing {
  kRoundRobin,
  kRandom,
  kBroadcast,
  kSmallestMailbox,  // For pools.
  kBalancing,        // For local pools: the routees share one mailbox.
  kConsistentHash,   // The same one for the same key.
  kScatterGather,    // All are asked, and the first reply wins.
  kTailChopping,     // One more is asked after each `interval`, likewise.
  kNone,             // No router. Lets a deployment turn one off.
};

inline constexpr int kMostRoutees = 10'000;

// Fits a pool's size to its load.
struct Resizer {
  int min = 1;
  int max = 10;

  // It looks at the pool after this many messages.
  int messages_per_resize = 10;

  // A routee is busy if this many messages wait for it. With 0, it is busy
  // while it handles one.
  int pressure_threshold = 1;

  // If all are busy, the pool grows by this share, rounded up.
  double rampup_rate = 0.2;

  // If less than `backoff_threshold` of it is busy, it shrinks by this share.
  double backoff_rate = 0.1;
  double backoff_threshold = 0.3;
};

// Spreads routees over the members that are up and in reach, and follows them.
struct ClusterRouting {
  bool operator==(const ClusterRouting&) const = default;

  // A node must have all of them.
  std::vector<std::string> roles;
  // On all nodes together. The oldest nodes come first.
  int max_routees = kMostRoutees;
  // For a pool. A new routee goes to the node with the fewest.
  int max_per_node = 1;
  // Whether the router's own node gets any.
  bool allow_local = true;
};

// Makes an actor a router. A pool has `pool`, `resizer` or only `cluster`, and
// its routees are its children. A group sends to `paths`.
struct RouterOptions {
  Routing strategy = Routing::kRoundRobin;

  // How many routees it starts with. A resizer's bounds come first.
  int pool = 0;
  std::optional<Resizer> resizer;
  // "HOST:PORT" of the nodes that get a pool's routees in turn.
  std::vector<std::string> nodes;

  // Absolute paths or URIs, which need not exist yet.
  std::vector<std::string> paths;

  // With `paths`, they are looked for on each node. Without, it is a pool whose
  // routees are deployed there.
  std::optional<ClusterRouting> cluster;

  // For kConsistentHash, on the sender's thread. If it is unset or gives
  // nothing, the key comes from Keyed, or from the message's HashKey() method.
  std::function<std::optional<std::string>(const Message&)> hash_key;
  // Points on the ring for each routee. More spread the keys more evenly.
  int virtual_nodes = 100;

  // For kScatterGather and kTailChopping.
  Duration within = std::chrono::seconds(5);
  Duration interval = std::chrono::milliseconds(10);

  bool is_pool() const {
    return pool > 0 || resizer || (cluster && paths.empty());
  }
};

// Spawn checks this too. The error is "FIELD: cause".
absl::Status CheckRouterOptions(const RouterOptions& options);

}  // namespace troupe

#endif  // TROUPE_CORE_ROUTER_OPTIONS_H_
