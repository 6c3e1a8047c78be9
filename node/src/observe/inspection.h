#ifndef TROUPE_NODE_SRC_OBSERVE_INSPECTION_H_
#define TROUPE_NODE_SRC_OBSERVE_INSPECTION_H_

#include <map>
#include <string>
#include <vector>

#include "node/src/gateway/extensions.h"
#include "node/src/part.h"
#include "troupe/core/mutex.h"
#include "troupe/v1/inspect.pb.h"

namespace troupe::node {

// Serves the calls of inspect.proto, for the whole cluster. Thread-safe.
class Inspection {
 public:
  // Adds them to the host's gateway.
  explicit Inspection(NodeHost& host);

  // Notes where each actor type now runs.
  void Configure(const Config& config);

 private:
  template <class Response>
  using Done = Extensions::Done<Response>;

  void ListActors(v1::ListActorsRequest request,
                  const Done<v1::ListActorsResponse>& done);
  void ListTypes(const v1::ListTypesRequest& request,
                 const Done<v1::ListTypesResponse>& done);
  void Locate(const v1::LocateEntityRequest& request,
              const Done<v1::LocateEntityResponse>& done);
  void ListDeadLetters(v1::ListDeadLettersRequest request,
                       const Done<v1::ListDeadLettersResponse>& done);
  void GetStats(v1::GetStatsRequest request,
                const Done<v1::GetStatsResponse>& done);

  // Oldest first, and this node even if it has not joined.
  std::vector<std::string> Nodes() const;
  AnyRef SystemActor(const std::string& node, const char* name) const;
  // Asks each node's inspector. `merge(node, part, whole)` takes their answers
  // in order, and `finish(whole)` the result.
  template <class Response, class Request, class Merge, class Finish>
  void Gather(const Request& request, Merge merge, Finish finish);

  NodeHost& host_;
  Mutex mutex_;
  std::map<std::string, std::vector<std::string>> targets_
      ABSL_GUARDED_BY(mutex_);  // By actor type.
};

// A message of that type as JSON, with a value in each field.
std::string ExampleOf(const MessageType& type);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_OBSERVE_INSPECTION_H_
