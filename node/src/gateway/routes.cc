#include "node/src/gateway/routes.h"

#include <algorithm>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "google/protobuf/util/time_util.h"
#include "node/src/json.h"
#include "troupe/core/path.h"

namespace troupe::node {
namespace {

namespace pb = google::protobuf;
using Code = absl::StatusCode;
using Respond = HttpServer::Respond;
using pb::util::TimeUtil;

constexpr char kKeyHeader[] = "idempotency-key";

int HttpStatus(Code code) {
  switch (code) {
    case Code::kInvalidArgument:
    case Code::kFailedPrecondition:
    case Code::kOutOfRange:
      return 400;
    case Code::kUnauthenticated:
      return 401;
    case Code::kPermissionDenied:
      return 403;
    case Code::kNotFound:
      return 404;
    case Code::kAlreadyExists:
    case Code::kAborted:
      return 409;
    case Code::kResourceExhausted:
      return 429;
    case Code::kUnimplemented:
      return 501;
    case Code::kUnavailable:
    case Code::kCancelled:
      return 503;
    case Code::kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

HttpResponse FromTroupe(HttpResponse response) {
  response.headers.emplace("server", "troupe");
  response.headers.emplace("x-content-type-options", "nosniff");
  return response;
}

HttpResponse Json(int status, std::string json) {
  json += '\n';
  return FromTroupe(
      {status, std::move(json), {{"content-type", "application/json"}}});
}

HttpResponse Failure(const absl::Status& error, int status = 0) {
  v1::HttpError failure;
  failure.set_code(absl::StatusCodeToString(error.code()));
  failure.set_message(Printable(error.message()));
  HttpResponse response =
      Json(status != 0 ? status : HttpStatus(error.code()), *ToJson(failure));
  if (OutcomeOf(error) != Outcome::kAnswered) {
    response.headers[kOutcomeHeader] = OutcomeName(OutcomeOf(error));
  }
  return response;
}

HttpResponse Success(int status, v1::Payload payload) {
  HttpResponse response = Json(status, std::move(*payload.mutable_json()));
  response.headers[kTypeHeader] = payload.type();
  return response;
}

HttpResponse Success(int status, const pb::Message& message) {
  absl::StatusOr<std::string> json = ToJson(message);
  return json.ok() ? Json(status, *std::move(json)) : Failure(json.status());
}

// A request that has been matched to a route.
struct Call {
  // A callback for the gateway, which answers the client.
  auto Finish(int status = 200) {
    return [status, respond = std::move(respond)](auto result) {
      respond(result.ok() ? Success(status, *std::move(result))
                          : Failure(result.status()));
    };
  }

  Gateway& gateway;
  std::string rest;  // Of the path, after the route's prefix. Still encoded.
  std::map<std::string, std::string> query;
  std::string body;
  HttpHeaders headers;
  Respond respond;
};

// Text with a broken escape stays as it is, and so matches no name.
std::string Decode(const std::string& text) {
  return PercentDecode(text).value_or(text);
}

absl::Status ReadContext(Call& call, v1::SendRequest& request) {
  // A header cannot hold every key.
  const auto in_query = call.query.find("key");
  bool keyed = in_query != call.query.end();
  if (keyed) request.set_idempotency_key(in_query->second);
  for (const auto& [name, value] : call.headers) {
    if (name == kTraceparentHeader) request.set_traceparent(value);
    if (name == kTracestateHeader) request.set_tracestate(value);
    if (name != kKeyHeader) continue;
    if (std::exchange(keyed, true))
      return Invalid("the idempotency key is given twice");
    // The header's own draft standard puts the key in quotes.
    const bool quoted =
        value.size() >= 2 && value.front() == '"' && value.back() == '"';
    request.set_idempotency_key(quoted ? value.substr(1, value.size() - 2)
                                       : value);
  }
  if (keyed && request.idempotency_key().empty())
    return Invalid("the idempotency key is empty");
  return {};
}

absl::StatusOr<v1::SendRequest> ReadSend(Call& call) {
  v1::SendRequest request;
  // A browser would rewrite some paths, such as one that ends in the id "..".
  if (const auto given = call.query.find("target"); given != call.query.end()) {
    if (!call.rest.empty()) return Invalid("the target is given twice");
    call.rest = given->second;
  }
  const bool rooted = absl::StartsWith(call.rest, "troupe:") ||
                      absl::StartsWith(call.rest, "/");
  request.set_target(rooted ? call.rest : "/" + call.rest);
  request.mutable_message()->set_type(call.query["type"]);
  request.mutable_message()->set_json(std::move(call.body));
  if (request.message().type().empty()) {
    return Invalid("name the message's type, as in ?type=troupe.demo.Ping");
  }
  if (call.query.contains("timeout")) {
    const absl::StatusOr<Duration> time = ParseDuration(call.query["timeout"]);
    if (!time.ok()) return Invalid("timeout: ", time.status().message());
    *request.mutable_timeout() = TimeUtil::NanosecondsToDuration(time->count());
  }
  if (absl::Status read = ReadContext(call, request); !read.ok()) return read;
  return request;
}

void Ask(Call call) {
  const absl::StatusOr<v1::SendRequest> request = ReadSend(call);
  if (!request.ok()) return call.respond(Failure(request.status()));
  call.gateway.Ask(*request, call.Finish());
}

void Tell(Call call) {
  const absl::StatusOr<v1::SendRequest> request = ReadSend(call);
  if (!request.ok()) return call.respond(Failure(request.status()));
  call.gateway.Tell(*request, call.Finish(202));
}

void Members(Call call) { call.gateway.ListMembers({}, call.Finish()); }

void Shards(Call call) {
  v1::ListShardsRequest request;
  request.set_type(Decode(call.rest));
  call.gateway.ListShards(request, call.Finish());
}

void Entities(Call call) {
  v1::ListEntitiesRequest request;
  request.set_type(Decode(call.rest));
  request.set_prefix(call.query["prefix"]);
  if (call.query.contains("limit")) {
    const int64_t limit = ParseInteger(call.query["limit"]).value_or(0);
    if (limit < 1 || limit > std::numeric_limits<uint32_t>::max()) {
      return call.respond(Failure(Invalid("limit: ", Quote(call.query["limit"]),
                                          " is not a positive number")));
    }
    request.set_limit(limit);
  }
  call.gateway.ListEntities(request, call.Finish());
}

// For a call whose body is its request message.
template <class Request, auto kMethod>
void FromBody(Call call) {
  Request request;
  const absl::Status status = FromJson(call.body, request);
  if (!status.ok()) return call.respond(Failure(status));
  (call.gateway.*kMethod)(request, call.Finish());
}

void InvokeWith(std::string type, std::string json, Call& call) {
  v1::Payload request;
  request.set_type(std::move(type));
  request.set_json(std::move(json));
  call.gateway.Invoke(request, call.Finish());
}

void Invoke(Call call) {
  InvokeWith(Decode(call.rest), std::move(call.body), call);
}

// Protobuf's JSON takes a number in quotes, but not true or false.
absl::StatusOr<std::string> QueryAsJson(const pb::Descriptor& type,
                                        Call& call) {
  if (!call.rest.empty())
    call.query[std::string(type.field(0)->name())] = Decode(call.rest);
  std::vector<std::string> members;
  for (const auto& [name, value] : call.query) {
    if (!IsUtf8(value))
      return Invalid(name, ": ", Quote(value), " is not UTF-8");
    const bool bare =
        FindField(type, name)->type() == pb::FieldDescriptor::TYPE_BOOL &&
        (value == "true" || value == "false");
    members.push_back(
        absl::StrCat(JsonString(name), ":", bare ? value : JsonString(value)));
  }
  return absl::StrCat("{", absl::StrJoin(members, ","), "}");
}

void ServeExtension(const Extensions::Call& extension, Call call) {
  const pb::Descriptor& type = *extension.prototype->GetDescriptor();
  absl::StatusOr<std::string> json = extension.method == "GET"
                                         ? QueryAsJson(type, call)
                                         : std::move(call.body);
  if (!json.ok()) return call.respond(Failure(json.status()));
  InvokeWith(std::string(type.full_name()), *std::move(json), call);
}

void Health(Call call) { call.respond(Json(200, R"({"status":"alive"})")); }

void Ready(Call call) {
  const absl::Status status = call.gateway.Readiness();
  call.respond(status.ok() ? Json(200, R"({"status":"ready"})")
                           : Failure(status, 503));
}

struct Route {
  bool Matches(absl::string_view wanted) const {
    return path.size() > 1 && path.back() == '/'
               ? absl::StartsWith(wanted, path)
               : wanted == path;
  }

  std::string path;  // A prefix, if it ends in '/' and is not the root.
  std::string method;
  std::vector<std::string> parameters;
  std::function<void(Call)> serve;
};

using Routes = std::vector<Route>;

Routes RoutesOf(const Gateway& gateway) {
  Routes routes = {
      {"/v1/ask/", "POST", {"type", "timeout", "key", "target"}, Ask},
      {"/v1/tell/", "POST", {"type", "key", "target"}, Tell},
      {"/v1/members", "GET", {}, Members},
      {"/v1/shards/", "GET", {}, Shards},
      {"/v1/entities/", "GET", {"limit", "prefix"}, Entities},
      {"/v1/leave", "POST", {}, FromBody<v1::LeaveRequest, &Gateway::Leave>},
      {"/v1/down", "POST", {}, FromBody<v1::DownRequest, &Gateway::Down>},
      {"/v1/call/", "POST", {}, Invoke},
      {"/healthz", "GET", {}, Health},
      {"/readyz", "GET", {}, Ready}};
  for (const auto& [type, extension] : gateway.extensions().calls()) {
    routes.push_back({extension.path, extension.method,
                      extension.method == "GET"
                          ? FieldNames(*extension.prototype->GetDescriptor())
                          : std::vector<std::string>(),
                      std::bind_front(ServeExtension, std::cref(extension))});
  }
  for (const auto& [path, page] : gateway.extensions().pages()) {
    routes.push_back({path, "GET", {}, [&page](const Call& call) {
                        call.respond(FromTroupe(page()));
                      }});
  }
  return routes;
}

// Of those for `path`, the one for `method` if there is one.
absl::StatusOr<const Route*> FindRoute(const Routes& routes,
                                       absl::string_view method,
                                       absl::string_view path) {
  const Route* found = nullptr;
  for (const Route& route : routes) {
    if (!route.Matches(path)) continue;
    found = &route;
    if (route.method == method) break;
  }
  if (found != nullptr) return found;
  std::vector<std::string> paths;
  for (const Route& route : routes) paths.push_back(route.path);
  const size_t second_slash = path.find('/', sizeof("/v1"));
  if (second_slash != path.npos) path = path.substr(0, second_slash + 1);
  return absl::NotFoundError(Unknown("path", path, paths));
}

absl::Status ReadQuery(absl::string_view text, const Route& route, Call& call) {
  for (const auto pair : absl::StrSplit(text, '&', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(pair, absl::MaxSplits('=', 1));
    const std::vector<std::string>& known = route.parameters;
    if (std::find(known.begin(), known.end(), parts.first) == known.end()) {
      return Invalid(Unknown("parameter", parts.first, known));
    }
    // In a query, though not in a path, URL libraries write a space as '+'.
    const std::string value =
        Decode(absl::StrReplaceAll(parts.second, {{"+", " "}}));
    if (!call.query.emplace(parts.first, value).second) {
      return Invalid("the parameter ", Quote(parts.first), " is given twice");
    }
  }
  return absl::OkStatus();
}

void Serve(Gateway& gateway, const Routes& routes, HttpRequest request,
           Respond respond) {
  const std::pair<absl::string_view, absl::string_view> target =
      absl::StrSplit(request.target, absl::MaxSplits('?', 1));
  if (request.method == "HEAD") request.method = "GET";
  const absl::StatusOr<const Route*> found =
      FindRoute(routes, request.method, target.first);
  if (!found.ok()) return respond(Failure(found.status()));
  const Route& route = **found;
  if (request.method != route.method) {
    HttpResponse refusal = Failure(
        Invalid(route.path, " takes ", route.method, ", not ", request.method),
        405);
    refusal.headers["allow"] = route.method;
    return respond(std::move(refusal));
  }
  Call call{.gateway = gateway,
            .rest = std::string(target.first.substr(route.path.size())),
            .body = std::move(request.body),
            .headers = std::move(request.headers),
            .respond = std::move(respond)};
  const absl::Status status = ReadQuery(target.second, route, call);
  if (!status.ok()) return call.respond(Failure(status));
  route.serve(std::move(call));
}

}  // namespace

void RouteTo(Gateway& gateway, HttpServer::Options& options) {
  // Extensions are added until the server starts.
  struct LateRoutes {
    std::once_flag made;
    Routes all;
  };
  options.handle = [&gateway, routes = std::make_shared<LateRoutes>()](
                       HttpRequest request, Respond respond) {
    std::call_once(routes->made, [&] { routes->all = RoutesOf(gateway); });
    Serve(gateway, routes->all, std::move(request), std::move(respond));
  };
  options.refuse = [](int status, const std::string& cause) {
    const Code code = status == 400   ? Code::kInvalidArgument
                      : status == 401 ? Code::kUnauthenticated
                      : status == 403 ? Code::kPermissionDenied
                                      : Code::kResourceExhausted;
    return Failure(absl::Status(code, cause), status);
  };
}

}  // namespace troupe::node
