#include "node/src/gateway/routes.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/time_util.h"
#include "node/src/json.h"
#include "troupe/core/path.h"

namespace troupe::node {
namespace {

namespace pb = google::protobuf;
using Code = absl::StatusCode;
using Respond = HttpServer::Respond;
using pb::util::TimeUtil;

constexpr char kTypeHeader[] = "troupe-type";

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

HttpResponse Json(int status, std::string json) {
  json += '\n';
  return {.status = status,
          .body = std::move(json),
          .headers = {{"content-type", "application/json"},
                      {"server", "troupe"},
                      {"x-content-type-options", "nosniff"}}};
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
  Respond respond;
};

// Text with a broken escape stays as it is, and so matches no name.
std::string Decode(const std::string& text) {
  return PercentDecode(text).value_or(text);
}

// Escapes only what a URL's path cannot hold: a target has its own escapes.
std::string EncodeTarget(absl::string_view target) {
  std::string result;
  for (const char c : target) {
    const bool plain = absl::StrContains("%/[].!$&'()*+,;=:@", c);
    result += plain ? std::string(1, c) : PercentEncode({&c, 1});
  }
  return result;
}

absl::StatusOr<v1::SendRequest> ReadSend(Call& call) {
  v1::SendRequest request;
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

void Health(Call call) { call.respond(Json(200, R"({"status":"alive"})")); }

void Ready(Call call) {
  const absl::Status status = call.gateway.Readiness();
  call.respond(status.ok() ? Json(200, R"({"status":"ready"})")
                           : Failure(status, 503));
}

struct Route {
  std::string path;  // A prefix, if it ends in '/'.
  std::string method;
  std::vector<std::string> parameters;
  void (*serve)(Call);
};

const std::vector<Route>& Routes() {
  static const auto* const routes = new std::vector<Route>{
      {"/v1/ask/", "POST", {"type", "timeout"}, Ask},
      {"/v1/tell/", "POST", {"type"}, Tell},
      {"/v1/members", "GET", {}, Members},
      {"/v1/shards/", "GET", {}, Shards},
      {"/v1/entities/", "GET", {"limit"}, Entities},
      {"/v1/leave", "POST", {}, FromBody<v1::LeaveRequest, &Gateway::Leave>},
      {"/v1/down", "POST", {}, FromBody<v1::DownRequest, &Gateway::Down>},
      {"/healthz", "GET", {}, Health},
      {"/readyz", "GET", {}, Ready}};
  return *routes;
}

absl::StatusOr<const Route*> FindRoute(absl::string_view path) {
  for (const Route& route : Routes()) {
    if (route.path.back() == '/' ? absl::StartsWith(path, route.path)
                                 : path == route.path) {
      return &route;
    }
  }
  std::vector<std::string> paths;
  for (const Route& route : Routes()) paths.push_back(route.path);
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
    if (!call.query.emplace(parts.first, Decode(parts.second)).second) {
      return Invalid("the parameter ", Quote(parts.first), " is given twice");
    }
  }
  return absl::OkStatus();
}

// A browser names the page behind a request in Origin. A page whose own name
// was made to resolve to loopback passes that test, but gives itself away in
// Host.
absl::Status CheckCaller(const HttpHeaders& headers, bool on_loopback) {
  const auto host = headers.find("host");
  const auto origin = headers.find("origin");
  if (origin != headers.end() &&
      (host == headers.end() || origin->second != "http://" + host->second)) {
    return absl::PermissionDeniedError(absl::StrCat(
        "a web page from ", Quote(origin->second), " may not call this node"));
  }
  if (!on_loopback || host == headers.end()) return absl::OkStatus();
  absl::StatusOr<HostPort> named = ParseAddress(host->second);
  if (!named.ok()) named = ParseAddress(host->second + ":80");
  if (named.ok() && IsLoopback(named->host)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("the Host header says ", Quote(host->second),
                   ", but this node answers only to loopback names"));
}

void Serve(Gateway& gateway, bool on_loopback, HttpRequest request,
           Respond respond) {
  const std::pair<absl::string_view, absl::string_view> target =
      absl::StrSplit(request.target, absl::MaxSplits('?', 1));
  const absl::StatusOr<const Route*> found = FindRoute(target.first);
  if (!found.ok()) return respond(Failure(found.status()));
  const Route& route = **found;
  if ((request.method == "HEAD" ? "GET" : request.method) != route.method) {
    HttpResponse refusal = Failure(
        Invalid(route.path, " takes ", route.method, ", not ", request.method),
        405);
    refusal.headers["allow"] = route.method;
    return respond(std::move(refusal));
  }
  Call call{.gateway = gateway,
            .rest = std::string(target.first.substr(route.path.size())),
            .body = std::move(request.body),
            .respond = std::move(respond)};
  absl::Status status = CheckCaller(request.headers, on_loopback);
  if (status.ok()) status = ReadQuery(target.second, route, call);
  if (!status.ok()) return call.respond(Failure(status));
  route.serve(std::move(call));
}

Outcome ReadOutcome(const HttpHeaders& headers) {
  const auto stated = headers.find(kOutcomeHeader);
  if (stated == headers.end()) return Outcome::kAnswered;
  return stated->second == OutcomeName(Outcome::kNotDelivered)
             ? Outcome::kNotDelivered
             : Outcome::kUnknown;
}

HttpRequest SendToHttp(const std::string& prefix,
                       const v1::SendRequest& request) {
  absl::string_view target = request.target();
  absl::ConsumePrefix(&target, "/");
  std::string url =
      absl::StrCat(prefix, EncodeTarget(target),
                   "?type=", PercentEncode(request.message().type()));
  if (request.has_timeout()) {
    absl::StrAppend(&url, "&timeout=", TimeUtil::ToString(request.timeout()));
  }
  return {"POST", url, request.message().json()};
}

}  // namespace

void RouteTo(Gateway& gateway, HttpServer::Options& options) {
  options.handle = [&gateway, on_loopback = IsLoopback(options.address.host)](
                       HttpRequest request, Respond respond) {
    Serve(gateway, on_loopback, std::move(request), std::move(respond));
  };
  options.refuse = [](int status, const std::string& cause) {
    return Failure(absl::Status(status == 400 ? Code::kInvalidArgument
                                              : Code::kResourceExhausted,
                                cause),
                   status);
  };
}

HttpRequest ToHttp(const std::string& call, const pb::Message& request) {
  const std::string path = "/v1/" + absl::AsciiStrToLower(absl::StripPrefix(
                                        absl::string_view(call), "List"));
  if (const auto* send = dynamic_cast<const v1::SendRequest*>(&request)) {
    return SendToHttp(path + "/", *send);
  }
  if (const auto* list = dynamic_cast<const v1::ListShardsRequest*>(&request)) {
    return {"GET", absl::StrCat(path, "/", PercentEncode(list->type()))};
  }
  if (const auto* list =
          dynamic_cast<const v1::ListEntitiesRequest*>(&request)) {
    return {"GET", absl::StrCat(path, "/", PercentEncode(list->type()),
                                list->limit() > 0
                                    ? absl::StrCat("?limit=", list->limit())
                                    : "")};
  }
  if (call == "ListMembers") return {"GET", path};
  return {"POST", path, ToJson(request).value_or("")};
}

bool IsFromGateway(const HttpResponse& answer) {
  const auto server = answer.headers.find("server");
  return server != answer.headers.end() && server->second == "troupe";
}

absl::Status FromHttp(const HttpResponse& answer, pb::Message& response) {
  // A newer node may say more than this program knows.
  const auto parse = [&](pb::Message& message) {
    pb::util::JsonParseOptions options;
    options.ignore_unknown_fields = true;
    return pb::util::JsonStringToMessage(answer.body, &message, options).ok();
  };
  if (answer.status / 100 == 2) {
    auto* payload = dynamic_cast<v1::Payload*>(&response);
    if (payload != nullptr && answer.headers.contains(kTypeHeader)) {
      payload->set_type(answer.headers.at(kTypeHeader));
      payload->set_json(std::string(absl::StripSuffix(answer.body, "\n")));
      return absl::OkStatus();
    }
    if (payload == nullptr && parse(response)) return absl::OkStatus();
  } else if (v1::HttpError failure; parse(failure)) {
    for (int code = 1; code <= static_cast<int>(Code::kUnauthenticated);
         ++code) {
      if (absl::StatusCodeToString(static_cast<Code>(code)) == failure.code()) {
        return WithOutcome(
            absl::Status(static_cast<Code>(code), failure.message()),
            ReadOutcome(answer.headers));
      }
    }
  }
  return absl::UnknownError(
      absl::StrCat("the answer is not a Troupe node's: ", "HTTP ",
                   answer.status, " ", Quote(answer.body)));
}

}  // namespace troupe::node
