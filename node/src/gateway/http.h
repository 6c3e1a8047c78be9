// A small HTTP/1.1 server and client. Boost.Beast stays behind this header.
#ifndef TROUPE_NODE_SRC_GATEWAY_HTTP_H_
#define TROUPE_NODE_SRC_GATEWAY_HTTP_H_

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "node/src/text.h"
#include "troupe/core/time.h"

namespace troupe {
struct TlsPems;
}  // namespace troupe

namespace troupe::node {

// Names are in lower case.
using HttpHeaders = std::map<std::string, std::string>;

struct HttpRequest {
  std::string method;
  std::string target;  // The path and query, still percent-encoded.
  std::string body;
  HttpHeaders headers;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  HttpHeaders headers;
};

// The request's target with no query.
absl::string_view PathOf(const HttpRequest& request);

// Whether it is for /healthz or /readyz, which no limit on others holds up.
bool IsProbe(const HttpRequest& request);

// Call it once, from any thread. Harmless after the server has stopped.
using HttpRespond = std::function<void(HttpResponse)>;

// Its functions run on the server's thread, and must not block.
struct HttpOptions {
  HostPort address;
  size_t max_header_bytes = 16 << 10;
  size_t max_body_bytes = 0;
  // For the bodies of all requests and answers together. Past it, clients that
  // are slow to send or read are dropped, and else large requests are refused.
  size_t max_buffered_bytes = 128 << 20;
  // At the limit, a new connection replaces the one that has kept the server
  // waiting longest, so idle clients cannot shut others out. If all are busy, a
  // few more are let in, for probes only.
  size_t max_connections = 0;
  // For a header or a body to arrive in full, or a response to be taken.
  Duration io_timeout = std::chrono::seconds(30);

  // If set, the server speaks TLS. Called for each new connection.
  std::function<std::shared_ptr<const TlsPems>()> certificate;
  // If set, it judges each request before its body is read. Unauthenticated
  // becomes 401, and any other error 403.
  std::function<absl::Status(const HttpRequest&)> admit;
  std::function<void(HttpRequest, HttpRespond)> handle;
  // Words the answer to a request that is malformed, past a limit or not
  // admitted.
  std::function<HttpResponse(int status, const std::string& cause)> refuse;
};

// Serves on one thread of its own.
class HttpServer {
 public:
  using Options = HttpOptions;
  using Respond = HttpRespond;

  // Binds the port. Connections wait until Start().
  static absl::StatusOr<std::unique_ptr<HttpServer>> Bind(Options options);

  // Gives responses that are on their way a second to go out.
  virtual ~HttpServer() = default;

  virtual void Start() = 0;
};

struct HttpCredentials {
  std::string token;  // Sent with each request, unless it is empty.
  bool tls = false;
  std::string ca;  // A PEM file. Empty means the system's authorities.
};

// One blocking keep-alive connection. Not thread-safe.
class HttpClient {
 public:
  static absl::StatusOr<std::unique_ptr<HttpClient>> Connect(
      const HostPort& address, Duration timeout,
      HttpCredentials credentials = {});

  virtual ~HttpClient() = default;

  // After an error the connection is of no more use.
  virtual absl::StatusOr<HttpResponse> Send(const HttpRequest& request,
                                            Duration timeout) = 0;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_HTTP_H_
