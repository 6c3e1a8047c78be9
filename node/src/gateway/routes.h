// The gateway's calls as HTTP: the server's side, and the client's.
#ifndef TROUPE_NODE_SRC_GATEWAY_ROUTES_H_
#define TROUPE_NODE_SRC_GATEWAY_ROUTES_H_

#include <string>

#include "node/src/gateway/gateway.h"
#include "node/src/gateway/http.h"

namespace troupe::node {

inline constexpr char kTypeHeader[] = "troupe-type";
inline constexpr char kTraceparentHeader[] = "traceparent";
inline constexpr char kTracestateHeader[] = "tracestate";

// Fills in the handlers of `options`, whose address must be set. `gateway` must
// outlive the server.
void RouteTo(Gateway& gateway, HttpServer::Options& options);

// The request for a call, which is named as in gateway.proto. A payload must be
// JSON.
HttpRequest ToHttp(const std::string& call,
                   const google::protobuf::Message& request);

// Reads JSON from a node, which may be newer and say more than this program
// knows.
bool ParseAnswer(const std::string& json, google::protobuf::Message& message);

// Tells a node's answers from those of other HTTP servers.
bool IsFromGateway(const HttpResponse& answer);

// Reads the answer to such a request: into `response`, or as the node's error.
absl::Status FromHttp(const HttpResponse& answer,
                      google::protobuf::Message& response);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_ROUTES_H_
