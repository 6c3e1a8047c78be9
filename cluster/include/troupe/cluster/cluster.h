#ifndef TROUPE_CLUSTER_CLUSTER_H_
#define TROUPE_CLUSTER_CLUSTER_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "troupe/cluster/listener.h"
#include "troupe/cluster/options.h"
#include "troupe/cluster/state.h"
#include "troupe/core/time.h"

namespace troupe {

class ActorSystem;
class AnyRef;
class Remote;

// This node's membership of a cluster, run on a thread of its own. Thread-safe,
// but a listener may call only state() and ready().
class Cluster {
 public:
  // Checks the options, then locks and reads the data directory. Nothing is
  // sent before Start(). `system` and `remote` must outlive the result.
  static absl::StatusOr<std::unique_ptr<Cluster>> Create(
      ActorSystem& system, Remote& remote, ClusterOptions options);

  // Calls Stop().
  virtual ~Cluster() = default;

  // Before Start() only. A listener must live until Stop() has returned.
  virtual void AddListener(ClusterListener* listener) = 0;
  // Before Start() only. They add to the options' facts and terms.
  virtual void DeclareFact(std::string key, std::string value) = 0;
  virtual void DeclareTerm(std::string key, std::string value) = 0;
  // Before Start() only. `callback` runs once, on the membership thread, when
  // the phase becomes final: the process should then shut down.
  virtual void OnEnd(std::function<void(const ClusterState&)> callback) = 0;

  // Begins to join, or to found, and returns at once.
  virtual void Start() = 0;
  // After Start(). Sets these facts and terms, all in one view, and blocks
  // until this node has that view. An empty value removes its key. After an
  // error, such as a term that another member states otherwise, the former
  // values hold.
  virtual absl::Status Redeclare(const Facts& facts, const Facts& terms,
                                 Duration timeout) = 0;
  // Withdraws the lease and ends the thread. Without Leave(), the others see a
  // crash. No listener is called after it returns.
  virtual void Stop() = 0;

  virtual ClusterState state() const = 0;
  // Whether this node is up and holds a lease at this instant.
  virtual bool ready() const = 0;
  // Blocks until ready(). An error gives the reason why it is not.
  virtual absl::Status AwaitReady(Duration timeout) = 0;

  // Tells `subscriber` a ClusterState, then a MemberEvent for each change,
  // until it stops or unsubscribes. It must be a local actor.
  virtual void Subscribe(const AnyRef& subscriber) = 0;
  virtual void Unsubscribe(const AnyRef& subscriber) = 0;

  // Leaves gracefully: listeners hand their work over, the node is taken out of
  // the view, and its vote passes on. Blocks until then. After a timeout the
  // leave goes on, and the error says what it waits for.
  virtual absl::Status Leave(Duration timeout) = 0;

  // Asks the member at `address`, which may be this one, to leave. Blocks until
  // a view shows it leaving or gone.
  virtual absl::Status RequestLeave(std::string_view address,
                                    Duration timeout) = 0;

  // Takes members out with no hand-off, and blocks until they are out. Those
  // that still run end as kDowned.
  //
  // If a majority of the voters is out of reach, `addresses` must name every
  // silent node, and the caller vouches that they are stopped. After
  // `drop_after` this node then founds the cluster anew, and the other
  // survivors join it. Every survivor discards its entities, as after a drop.
  virtual absl::Status Down(const std::vector<std::string>& addresses,
                            Duration timeout) = 0;
};

}  // namespace troupe

#endif  // TROUPE_CLUSTER_CLUSTER_H_
