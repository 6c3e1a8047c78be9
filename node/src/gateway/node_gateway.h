#ifndef TROUPE_NODE_SRC_GATEWAY_NODE_GATEWAY_H_
#define TROUPE_NODE_SRC_GATEWAY_NODE_GATEWAY_H_

#include <condition_variable>
#include <functional>
#include <future>
#include <list>
#include <string>

#include "node/src/gateway/gateway.h"
#include "node/src/gateway/send_meter.h"
#include "troupe/core/mutex.h"
#include "troupe/node/node.h"

namespace troupe::node {

// Whether a message type belongs to the protocols between nodes, and so is not
// for outsiders to send or see.
bool IsInternal(const std::string& type);

// The protobuf message that stands for `reply`, which it points into.
absl::StatusOr<const google::protobuf::Message*> ProtoOf(
    const absl::StatusOr<Message>& reply);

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

  // Ask, for a caller that serialises the reply itself. `write` takes the
  // absl::StatusOr<Message>, and a function to call with the call's status
  // before the client can hear of it.
  template <class Write>
  void AskAndWrite(const v1::SendRequest& request, Write write) {
    SendMeter::Sending sending = meter_.Begin(SendMeter::kAsk, request);
    if (const absl::Status refusal = Enter(); !refusal.ok()) {
      meter_.End(std::move(sending), refusal);
      return write(refusal, [](const absl::Status&) {});
    }
    StartAsk(request, sending.trace)
        .Then([this, sending = std::move(sending), write = std::move(write)](
                  absl::StatusOr<Message> reply) mutable {
          write(std::move(reply), [&](const absl::Status& status) {
            meter_.End(std::move(sending), status);
          });
          Exit();
        });
  }

  // Tell, for a caller that can be slowed: it adds to `pause` what the receiver
  // asks for.
  absl::Status TellAndPace(const v1::SendRequest& request, Duration& pause);

  // OK from Open() until Close().
  absl::Status Openness() const;
  const Config& config() const { return config_; }
  ActorSystem& system() const { return node_.system(); }

  SendMeter& meter() { return meter_; }
  void WriteMetrics(MetricWriter& out) const;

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
  absl::StatusOr<Parcel> Unpack(const v1::SendRequest& request,
                                const std::optional<TraceContext>& trace) const;
  Future<Message> StartAsk(const v1::SendRequest& request,
                           const std::optional<TraceContext>& trace) const;
  absl::Status StartTell(const v1::SendRequest& request,
                         const std::optional<TraceContext>& trace,
                         Duration& pause) const;
  template <class Report>
  void TellAndReport(const v1::SendRequest& request, Duration& pause,
                     Report report);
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
  Phase phase_ ABSL_GUARDED_BY(mutex_) = Phase::kStarting;
  size_t calls_ ABSL_GUARDED_BY(mutex_) = 0;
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
