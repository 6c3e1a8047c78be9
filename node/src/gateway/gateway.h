#ifndef TROUPE_NODE_SRC_GATEWAY_GATEWAY_H_
#define TROUPE_NODE_SRC_GATEWAY_GATEWAY_H_

#include <functional>

#include "absl/status/statusor.h"
#include "google/protobuf/empty.pb.h"
#include "node/src/gateway/extensions.h"
#include "troupe/core/outcome.h"
#include "troupe/v1/gateway.pb.h"

namespace troupe::node {

// The HTTP header, or gRPC trailer, of a failure that is not an actor's answer.
inline constexpr char kOutcomeHeader[] = "troupe-outcome";

inline const char* OutcomeName(Outcome outcome) {
  return outcome == Outcome::kNotDelivered ? "not-delivered" : "unknown";
}

// The calls that outside programs make, whether they come by HTTP or gRPC.
// gateway.proto describes them. Thread-safe, and no call blocks: each ends by
// calling `done` once, on any thread.
class Gateway {
 public:
  using Empty = google::protobuf::Empty;
  template <class Response>
  using Done = Extensions::Done<Response>;

  virtual ~Gateway() = default;

  virtual void Ask(const v1::SendRequest& request, Done<v1::Payload> done) = 0;
  virtual void Tell(const v1::SendRequest& request, Done<Empty> done) = 0;
  virtual void ListMembers(const Empty& request,
                           Done<v1::ListMembersResponse> done) = 0;
  virtual void ListShards(const v1::ListShardsRequest& request,
                          Done<v1::ListShardsResponse> done) = 0;
  virtual void ListEntities(const v1::ListEntitiesRequest& request,
                            Done<v1::ListEntitiesResponse> done) = 0;
  virtual void Leave(const v1::LeaveRequest& request, Done<Empty> done) = 0;
  virtual void Down(const v1::DownRequest& request, Done<Empty> done) = 0;
  // One of the calls in extensions().
  virtual void Invoke(const v1::Payload& request, Done<v1::Payload> done);

  // OK while the node should be sent traffic; otherwise, why not.
  virtual absl::Status Readiness() const = 0;

  Extensions& extensions() { return extensions_; }
  const Extensions& extensions() const { return extensions_; }

 private:
  Extensions extensions_;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_GATEWAY_H_
