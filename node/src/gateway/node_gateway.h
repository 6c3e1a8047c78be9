#ifndef TROUPE_NODE_SRC_GATEWAY_NODE_GATEWAY_H_
#define TROUPE_NODE_SRC_GATEWAY_NODE_GATEWAY_H_

#include <atomic>
#include <condition_variable>
#include <functional>
#include <future>
#include <list>
#include <string>

#include "node/src/gateway/gateway.h"
#include "node/src/gateway/parcel.h"
#include "node/src/gateway/send_meter.h"
#include "troupe/core/mutex.h"
#include "troupe/node/node.h"

namespace troupe::node {

// Serves the gateway's calls from a running node.
class NodeGateway : public Gateway {
 public:
  // Refuses every call until Open(). Destroy it after the node's actor system
  // has stopped, which ends the calls that are left.
  NodeGateway(const Config& config, Node& node)
      : config_(config), node_(node) {}

  // `sharding` is used until Close() returns.
  void Open(Sharding& sharding);

  // Fails Readiness() from now on, and still serves every call.
  void BeginDrain();

  // Refuses new calls, but for ListMembers, and waits for those in flight.
  void Close(Duration timeout);

  // Waits for calls that block, which use the cluster. Call it after Close().
  void AwaitChanges();

  void Ask(const v1::SendRequest& request, Done<v1::Payload> done) override;
  void Tell(const v1::SendRequest& request, Done<Empty> done) override;
  void ListMembers(const Empty& request,
                   Done<v1::ListMembersResponse> done) override;
  void ListShards(const v1::ListShardsRequest& request,
                  Done<v1::ListShardsResponse> done) override;
  void ListEntities(const v1::ListEntitiesRequest& request,
                    Done<v1::ListEntitiesResponse> done) override;
  void Leave(const v1::LeaveRequest& request, Done<Empty> done) override;
  void Down(const v1::DownRequest& request, Done<Empty> done) override;
  void Invoke(const v1::Payload& request, Done<v1::Payload> done) override;
  absl::Status Readiness() const override;

  // A call is in flight from an Enter that succeeds until its Exit. Only such a
  // call may look receivers up.
  absl::Status Enter();
  void Exit();
  absl::StatusOr<AnyRef> Resolve(const std::string& target) const;
  absl::StatusOr<AnyEntities> EntitiesOf(const std::string& type) const;

  // OK from Open() until Close().
  absl::Status Openness() const;
  const Config& config() const { return config_; }
  ActorSystem& system() const { return node_.system(); }

  SendMeter& meter() { return meter_; }
  void WriteMetrics(MetricWriter& out) const;

 private:
  enum class Phase { kStarting, kOpen, kClosed };

  // Counts the call until `done` runs. False if it has refused the call.
  template <class Response>
  bool Admit(Done<Response>& done);

  absl::StatusOr<Parcel> Unpack(const v1::SendRequest& request,
                                const std::optional<TraceContext>& trace) const;
  Future<Message> StartAsk(const v1::SendRequest& request,
                           const std::optional<TraceContext>& trace) const;
  absl::Status CheckMember(const std::string& address) const;
  void InvokeAdmitted(const v1::Payload& request, Done<v1::Payload> done);
  absl::Status CheckEntityType(const std::string& type) const;

  // Calls `list(Sharding&)` unless Close() has returned.
  template <class Response, class List, class Convert>
  void ListSharded(const std::string& type, Done<Response> done, List list,
                   Convert convert);

  // Runs `work` on a thread of its own, unless too many are running.
  absl::Status RunApart(std::function<void()> work);
  // The same for a change of membership.
  void Change(std::function<absl::Status()> change, Done<Empty> done);

  const Config& config_;
  Node& node_;
  SendMeter meter_;

  mutable Mutex mutex_;
  std::condition_variable_any idle_;
  // Enter counts its call and then reads the phase, and Close does the reverse,
  // so one sees the other. The phase changes, and the count reaches 0, only
  // under the lock.
  std::atomic<Phase> phase_ = Phase::kStarting;
  std::atomic<size_t> calls_ = 0;
  // Threads inside an extension, which may be using sharding.
  size_t invoking_ ABSL_GUARDED_BY(mutex_) = 0;
  bool draining_ ABSL_GUARDED_BY(mutex_) = false;

  // Never taken while holding `mutex_`.
  mutable Mutex admin_mutex_;
  Sharding* sharding_ ABSL_GUARDED_BY(admin_mutex_) = nullptr;

  std::list<std::future<void>> changes_ ABSL_GUARDED_BY(admin_mutex_);
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_NODE_GATEWAY_H_
