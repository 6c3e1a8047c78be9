#ifndef TROUPE_REMOTE_CLUSTER_CLIENT_H_
#define TROUPE_REMOTE_CLUSTER_CLIENT_H_

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "troupe/core/ref.h"
#include "troupe/core/time.h"
#include "troupe/remote/tls_files.h"

namespace troupe {

class ActorSystem;

struct ClientOptions {
  // The `listen` addresses of nodes, as HOST:PORT. Any that is ready will do.
  std::vector<std::string> contacts;
  TlsFiles tls;

  // What may wait to be sent. Senders are slowed first, and then refused.
  size_t max_queued_bytes = 64 << 20;
  // How long a tell waits for a node before it becomes a dead letter.
  Duration tell_timeout = std::chrono::seconds(10);
};

struct ClientSubscription {
  // As for a subscriber inside the cluster.
  std::string group;
  // Called where messages may have been missed: after a change of node, or
  // because the client was too slow. It must not block.
  std::function<void()> on_gap;
};

// Sends protobuf messages into a cluster without being a member. Thread-safe.
//
//   troupe::ActorSystem system;
//   auto client = troupe::ClusterClient::Start(system, {{"a:2551",
//   "b:2551"}}).value(); client.Entity("counter",
//   "alice").Ask<Count>(Get()).Wait();
//
// It uses one node at a time, and moves on when that one stops, fails or is not
// ready. Only what is known not to have been delivered is sent again; any other
// ask that was under way ends with Outcome::kUnknown. A receiver can answer an
// ask, but a tell reaches it with no sender.
class ClusterClient {
 public:
  // Connects in the background: what is sent meanwhile waits.
  static absl::StatusOr<ClusterClient> Start(ActorSystem& system,
                                             ClientOptions options);

  ClusterClient(ClusterClient&&) = default;
  // Waits a few seconds at most for what is under way, so a callback that must
  // not block must not hold the last owner. References stay safe to use, and
  // refuse every message.
  ~ClusterClient();

  // `target` is "/user/NAME" on the node in use, "/singleton/NAME", or anything
  // else that `troupe ask` takes.
  AnyRef At(std::string target) const;
  AnyRef Entity(std::string_view type, std::string_view id) const;
  AnyRef Topic(std::string_view topic) const;

  template <class M>
  bool Publish(std::string_view topic, M&& message) const {
    return Topic(topic).Tell(std::forward<M>(message));
  }

  // Ends once every member knows. After an error there is no subscription.
  // Otherwise it follows the client from node to node, until `subscriber`, a
  // local actor, stops. To subscribe again changes nothing.
  Future<Done> Subscribe(std::string_view topic, const AnyRef& subscriber,
                         ClientSubscription options = {}) const;
  Future<Done> Unsubscribe(std::string_view topic, const AnyRef& subscriber,
                           std::string_view group = "") const;

  // The address of the node in use, or empty.
  std::string node() const;

  class Core;

 private:
  explicit ClusterClient(std::shared_ptr<Core> core) : core_(std::move(core)) {}

  std::shared_ptr<Core> core_;
};

}  // namespace troupe

#endif  // TROUPE_REMOTE_CLUSTER_CLIENT_H_
