#ifndef TROUPE_NODE_SRC_GATEWAY_EXTENSIONS_H_
#define TROUPE_NODE_SRC_GATEWAY_EXTENSIONS_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "node/src/gateway/http.h"
#include "troupe/v1/gateway.pb.h"

namespace troupe::node {

// What features add to the gateway. Add everything before the gateway opens:
// from then on this is only read, from any thread.
//
// A call is named by its request's type. Gateway::Invoke reaches it, and so
// does the HTTP route that is given here. For "GET", query parameters fill the
// request's fields, and what follows a path that ends in '/' fills its first.
// For "POST", the body is the request as JSON.
class Extensions {
 public:
  template <class Response>
  using Done = std::function<void(absl::StatusOr<Response>)>;

  struct Call {
    std::string method;
    std::string path;
    const google::protobuf::Message* prototype;  // Of the request.
    bool blocks;
    std::function<void(const v1::Payload&, Done<v1::Payload>)> serve;
  };

  // Runs on the HTTP server's thread, and must not block. It is also served
  // while the node stops.
  using Page = std::function<HttpResponse()>;

  // `serve` must not block, and calls `done` once, on any thread. It is not
  // called once the node has begun to leave, so it may use sharding and the
  // cluster until it returns.
  template <class Request, class Response>
  void AddCall(std::string method, std::string path,
               std::function<void(const Request&, Done<Response>)> serve) {
    Add<Request, Response>(std::move(method), std::move(path),
                           /*blocks=*/false, std::move(serve));
  }

  // `serve` gets a thread of its own, and few run at once. The node may stop
  // meanwhile, but its parts are not destroyed.
  template <class Request, class Response>
  void AddBlockingCall(
      std::string method, std::string path,
      std::function<absl::StatusOr<Response>(const Request&)> serve) {
    Add<Request, Response>(
        std::move(method), std::move(path), /*blocks=*/true,
        [serve = std::move(serve)](const Request& request,
                                   const Done<Response>& done) {
          done(serve(request));
        });
  }

  // For a GET of exactly `path`.
  void AddPage(std::string path, Page page) {
    pages_[std::move(path)] = std::move(page);
  }

  // The node is ready only while `check` gives OK. It must not block.
  void AddReadinessCheck(std::function<absl::Status()> check) {
    checks_.push_back(std::move(check));
  }

  // By the full name of the request's type.
  const std::map<std::string, Call>& calls() const { return calls_; }
  const std::map<std::string, Page, std::less<>>& pages() const {
    return pages_;
  }
  // The first check's error.
  absl::Status Readiness() const;

 private:
  template <class Request, class Response>
  void Add(std::string method, std::string path, bool blocks,
           std::function<void(const Request&, Done<Response>)> serve);

  std::map<std::string, Call> calls_;
  std::map<std::string, Page, std::less<>> pages_;
  std::vector<std::function<absl::Status()>> checks_;
};

// `message` is of the payload's type.
absl::Status ReadPayload(const v1::Payload& payload,
                         google::protobuf::Message& message);
absl::StatusOr<v1::Payload> WritePayload(
    const google::protobuf::Message& message, bool as_json);

template <class Request, class Response>
void Extensions::Add(
    std::string method, std::string path, bool blocks,
    std::function<void(const Request&, Done<Response>)> serve) {
  calls_[std::string(Request::descriptor()->full_name())] = {
      std::move(method), std::move(path), &Request::default_instance(), blocks,
      [serve = std::move(serve)](const v1::Payload& payload,
                                 Done<v1::Payload> done) {
        Request request;
        if (absl::Status read = ReadPayload(payload, request); !read.ok())
          return done(std::move(read));
        serve(request, [done = std::move(done), as_json = payload.has_json()](
                           const absl::StatusOr<Response>& response) {
          done(response.ok() ? WritePayload(*response, as_json)
                             : response.status());
        });
      }};
}

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_EXTENSIONS_H_
