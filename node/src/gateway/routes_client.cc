// The client's side of routes.h.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/time_util.h"
#include "node/src/gateway/routes.h"
#include "node/src/json.h"
#include "node/src/text.h"
#include "troupe/core/path.h"

namespace troupe::node {
namespace {

namespace pb = google::protobuf;
using Code = absl::StatusCode;
using pb::util::TimeUtil;

// Escapes only what a URL's path cannot hold: a target has its own escapes.
std::string EncodeTarget(absl::string_view target) {
  std::string result;
  for (const char c : target) {
    const bool plain = absl::StrContains("%/[].!$&'()*+,;=:@", c);
    result += plain ? std::string(1, c) : PercentEncode({&c, 1});
  }
  return result;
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
  HttpHeaders headers = {{kTraceparentHeader, request.traceparent()},
                         {kTracestateHeader, request.tracestate()}};
  // The node would ignore a malformed trace, and a line break would end the
  // header.
  std::erase_if(headers, [](const auto& header) {
    return header.second.empty() ||
           std::ranges::any_of(header.second, absl::ascii_iscntrl);
  });
  if (!request.idempotency_key().empty()) {
    absl::StrAppend(&url, "&key=", PercentEncode(request.idempotency_key()));
  }
  return {"POST", url, request.message().json(), std::move(headers)};
}

}  // namespace

HttpRequest ToHttp(const std::string& call, const pb::Message& request) {
  const std::string path = "/v1/" + absl::AsciiStrToLower(absl::StripPrefix(
                                        absl::string_view(call), "List"));
  if (const auto* send = dynamic_cast<const v1::SendRequest*>(&request)) {
    return SendToHttp(path + "/", *send);
  }
  if (const auto* payload = dynamic_cast<const v1::Payload*>(&request)) {
    return {"POST", "/v1/call/" + PercentEncode(payload->type()),
            payload->json()};
  }
  if (const auto* list = dynamic_cast<const v1::ListShardsRequest*>(&request)) {
    return {"GET", absl::StrCat(path, "/", PercentEncode(list->type()))};
  }
  if (const auto* list =
          dynamic_cast<const v1::ListEntitiesRequest*>(&request)) {
    return {"GET", absl::StrCat(path, "/", PercentEncode(list->type()),
                                "?prefix=", PercentEncode(list->prefix()),
                                list->limit() > 0
                                    ? absl::StrCat("&limit=", list->limit())
                                    : "")};
  }
  if (call == "ListMembers") return {"GET", path};
  return {"POST", path, ToJson(request).value_or("")};
}

bool ParseAnswer(const std::string& json, pb::Message& message) {
  pb::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  return pb::util::JsonStringToMessage(json, &message, options).ok();
}

bool IsFromGateway(const HttpResponse& answer) {
  const auto server = answer.headers.find("server");
  return server != answer.headers.end() && server->second == "troupe";
}

absl::Status FromHttp(const HttpResponse& answer, pb::Message& response) {
  if (answer.status / 100 == 2) {
    auto* payload = dynamic_cast<v1::Payload*>(&response);
    if (payload != nullptr && answer.headers.contains(kTypeHeader)) {
      payload->set_type(answer.headers.at(kTypeHeader));
      payload->set_json(std::string(absl::StripSuffix(answer.body, "\n")));
      return absl::OkStatus();
    }
    if (payload == nullptr && ParseAnswer(answer.body, response))
      return absl::OkStatus();
  } else if (v1::HttpError failure; ParseAnswer(answer.body, failure)) {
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
