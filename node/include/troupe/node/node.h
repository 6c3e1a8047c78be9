#ifndef TROUPE_NODE_NODE_H_
#define TROUPE_NODE_NODE_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <typeindex>
#include <vector>

#include "absl/status/statusor.h"
#include "troupe/cluster/cluster.h"
#include "troupe/core/system.h"
#include "troupe/node/config.h"
#include "troupe/node/types.h"
#include "troupe/sharding/sharding.h"

namespace troupe {

// What a reload did, a line for each key: "actors.echo: added".
using Changes = std::vector<std::string>;

// How a node speaks to the program around it.
struct NodeHooks {
  // With no sink, warnings and errors go to standard error.
  LogSink log;

  // Called once when the node is out of the cluster for good: with OK if it has
  // left, and otherwise with the reason. It must not block. Have another thread
  // call Stop().
  std::function<void(const absl::Status&)> on_end;

  // Serves `troupe reload`: it should load the configuration again, and pass it
  // to Node::Reload. It may block. With none, that command is refused.
  std::function<absl::StatusOr<Changes>(Node&)> reload;
};

// A member of a cluster, with its actors and gateway, inside your own program.
// It installs no signal handler and changes no global setting. Thread-safe.
//
//   auto node = troupe::Node::Start(*config, types);
//   (*node)->Entities<Account>("account").Get("alice").Ask(deposit);
class Node {
 public:
  // Returns once the ports are bound and the actors spawned. Joining goes on in
  // the background, and messages to entities wait for it. An error is "KEY:
  // cause", with the key of the configuration that led to it.
  static absl::StatusOr<std::unique_ptr<Node>> Start(Config config, Types types,
                                                     NodeHooks hooks = {});

  // Calls Stop(), and waits for any handler that is still running.
  virtual ~Node() = default;

  // The HOST:PORT that peers know it by.
  virtual const std::string& address() const = 0;

  // These stay valid after Stop().
  virtual ActorSystem& system() = 0;
  virtual Cluster& cluster() = 0;
  virtual AnyEntities Entities(std::string_view type) = 0;

  template <class T>
  troupe::Entities<T> Entities(std::string_view type) {
    return troupe::Entities<T>(Entities(type));
  }

  // Follows the singleton wherever it lives.
  AnyRef Singleton(std::string_view name) {
    return system().FromUri("/singleton/" + std::string(name));
  }

  template <class T>
  Ref<T> Singleton(std::string_view name) {
    return Singleton(name).As<T>();
  }

  // One of the node's services, as in Get<PubSub>(). It lives as long as the
  // node. Throws std::out_of_range for a type that is not a service.
  template <class Service>
  Service& Get() {
    return *static_cast<Service*>(FindService(typeid(Service)));
  }

  // The recipe for a type that has a name in Types. Other nodes know it by that
  // name too, so a `deployment` can place such an actor on one of them.
  virtual absl::StatusOr<Props> PropsOf(const std::string& type,
                                        Settings settings = nullptr) = 0;

  // Deploys new actors, entity types and singletons, and changes router sizes
  // and log levels. If `config` is bad, or differs in a key that cannot change,
  // nothing changes and the error is "KEY: cause". Not to be called from an
  // actor.
  virtual absl::StatusOr<Changes> Reload(Config config) = 0;

  // Serves on for `drain` while /readyz fails. Then finishes the gateway's
  // calls, hands the shards over, leaves the cluster and stops the actors,
  // within `shutdown_timeout`. An error says what overran. Later calls give the
  // same result. Not to be called from an actor.
  virtual absl::Status Stop() = 0;

 private:
  virtual void* FindService(std::type_index type) = 0;
};

}  // namespace troupe

#endif  // TROUPE_NODE_NODE_H_
