#ifndef TROUPE_NODE_SRC_GATEWAY_NODE_GATEWAY_H_
#define TROUPE_NODE_SRC_GATEWAY_NODE_GATEWAY_H_

#include <condition_variable>
#include <functional>
#include <future>
#include <list>
#include <string>

#include "node/src/gateway/gateway.h"
#include "troupe/core/mutex.h"
#include "troupe/node/node.h"

namespace troupe::node {

// Serves the gateway's calls from a running node.
class NodeGateway : public Gateway {
 public:
  // Refuses every call until Open(). Destroy it after the node's actor //
  // system has stopped, which ends the calls that are left.
  NodeGateway(const Config& config, Node& node)
      : config_(config), node_(node) {}

  // `sharding` is used until Close() returns.
  void Open(Sharding& sharding);

  // Refuses new calls, but for ListMembers, and waits for those in flight.
  void Close(Duration timeout);

  // Waits for leaves and downs, which use the cluster. Call it after Close().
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
  absl::Status Readiness() const override;

 private:
  enum class Phase { kStarting, kOpen, kClosed };

  struct Parcel {
    AnyRef target;
    Message message;
  };

  // Counts the call until `done` runs. False if it has refused the call.
  template <class Response>
  bool Admit(Done<Response>& done);
  absl::Status Enter();
  void Exit();
  Phase phase() const;

  absl::StatusOr<AnyRef> Resolve(const std::string& target) const;
  absl::StatusOr<Parcel> Unpack(const v1::SendRequest& request) const;
  absl::Status CheckEntityType(const std::string& type) const;

  // Calls `list(Sharding&)` unless Close() has returned.
  template <class Response, class List, class Convert>
  void ListSharded(const std::string& type, Done<Response> done, List list,
                   Convert convert);

  // Runs a change of membership, which blocks, on a thread of its own.
  void Change(std::function<absl::Status()> change, Done<Empty> done);

  const Config& config_;
  Node& node_;

  mutable Mutex mutex_;
  std::condition_variable_any idle_;
  Phase phase_ ABSL_GUARDED_BY(mutex_) = Phase::kStarting;
  size_t calls_ ABSL_GUARDED_BY(mutex_) = 0;

  // Never taken while holding `mutex_`.
  Mutex admin_mutex_;
  Sharding* sharding_ ABSL_GUARDED_BY(admin_mutex_) = nullptr;

  std::list<std::future<void>> changes_ ABSL_GUARDED_BY(admin_mutex_);
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_NODE_GATEWAY_H_
