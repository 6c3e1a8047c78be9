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

// Serves on one thread of its own.
class HttpServer {
 public:
  // Call it once, from any thread. Harmless after the server has stopped.
  using Respond = std::function<void(HttpResponse)>;

  struct Options {
    HostPort address;
    size_t max_header_bytes = 16 << 10;
    size_t max_body_bytes = 0;
    // At the limit, a new connection replaces the one that has kept the server
    // waiting longest, so idle clients cannot shut others out.
    size_t max_connections = 0;
    // For a request to arrive in full, or a response to be taken.
    Duration io_timeout = std::chrono::seconds(30);
    // Both run on the server's thread, and must not block.
    std::function<void(HttpRequest, Respond)> handle;
    // Words the answer to a request that is malformed or past a limit.
    std::function<HttpResponse(int status, const std::string& cause)> refuse;
  };

  // Binds the port. Connections wait until Start().
  static absl::StatusOr<std::unique_ptr<HttpServer>> Bind(Options options);

  // Gives responses that are on their way a second to go out.
  virtual ~HttpServer() = default;

  virtual void Start() = 0;
};

// One blocking keep-alive connection. Not thread-safe.
class HttpClient {
 public:
  static absl::StatusOr<std::unique_ptr<HttpClient>> Connect(
      const HostPort& address, Duration timeout);

  virtual ~HttpClient() = default;

  // After an error the connection is of no more use.
  virtual absl::StatusOr<HttpResponse> Send(const HttpRequest& request,
                                            Duration timeout) = 0;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_HTTP_H_
