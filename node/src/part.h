// How a feature takes its place in a running node.
#ifndef TROUPE_NODE_SRC_PART_H_
#define TROUPE_NODE_SRC_PART_H_

#include <memory>
#include <string>
#include <typeindex>
#include <vector>

#include "troupe/node/node.h"

namespace troupe {
struct GrpcOptions;
}  // namespace troupe

namespace troupe::node {

class NodeGateway;
struct HttpOptions;

// The node as its parts see it. Part says when each thing comes to exist.
class NodeHost : public Node {
 public:
  // As it was at the start. A reload does not change it.
  virtual const Config& config() const = 0;
  virtual const Types& types() const = 0;
  virtual Remote& remote() = 0;
  virtual Sharding& sharding() = 0;

  // For adding calls, routes and checks of readiness.
  virtual NodeGateway& gateway() = 0;

  // Makes Get<T>() give `service`, which must live as long as the part. Call it
  // no later than in Part::Start().
  template <class T>
  void Provide(T& service) {
    SetService(typeid(T), &service);
  }

 private:
  virtual void SetService(std::type_index type, void* service) = 0;
};

// The node calls these in the order in which they stand, each for every part in
// the order of AllFeatures(). An error ends the start, and should come from
// Blame(). Parts are destroyed in reverse, once no actor runs any more, but
// before the cluster, remoting and the system are.
class Part {
 public:
  virtual ~Part() = default;

  // So far the host has only config(), types(), address(), gateway(), Provide()
  // and system(), as in MakePart(). Not called if the node has no `http`.
  virtual absl::Status AdjustHttp(HttpOptions&) { return {}; }

  virtual absl::Status AdjustRemote(RemoteOptions&, GrpcOptions&) { return {}; }

  // From here on there is remote().
  virtual absl::Status AdjustCluster(ClusterOptions&) { return {}; }

  // From here on there is cluster(), which has not started, and `data_dir` is
  // made and locked.
  virtual absl::Status Open() { return {}; }

  // From here on there is sharding(). The entries of `actors` are spawned after
  // this, and then the node joins. Steps of a graceful stop go into
  // system().coordinated_shutdown().
  virtual absl::Status Start() { return {}; }

  // May refuse a reload that has passed the checks, before anything changes.
  virtual absl::Status AdmitReload(const Config& /*next*/) { return {}; }

  // Takes on the keys that are marked Live(). It is too late to refuse. One
  // reload runs at a time, and new entries of `actors` are spawned after this.
  virtual absl::Status Reload(const Config& /*previous*/,
                              const Config& /*next*/) {
    return {};
  }

  // Called once, in reverse order, also after a start that failed at any point.
  // The cluster has stopped; sharding(), remote() and the actors have not yet.
  virtual void Stop() {}
};

using Parts = std::vector<std::unique_ptr<Part>>;

// Names the key that led to `error`, unless that is OK:
// Blame({"journal", "url"}, status).
absl::Status Blame(const std::vector<std::string>& key,
                   const absl::Status& error);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_PART_H_
