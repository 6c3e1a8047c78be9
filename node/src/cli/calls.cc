// The commands that call a running node.
#include <cstdlib>
#include <functional>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "google/protobuf/empty.pb.h"
#include "google/protobuf/util/time_util.h"
#include "node/src/cli/client.h"
#include "node/src/cli/commands.h"
#include "node/src/json.h"
#include "troupe/v1/gateway.pb.h"

namespace troupe::node {
namespace {

namespace pb = google::protobuf;

// The node ends every call by itself well before this. It is for a node that
// has stopped answering.
constexpr Duration kPatience = std::chrono::seconds(40);

std::string NodeToCall(const Arguments& arguments) {
  if (!arguments.node.empty()) return arguments.node;
  const char* from_environment = std::getenv("TROUPE_NODE");
  if (from_environment != nullptr && *from_environment != '\0') {
    return from_environment;
  }
  const std::string& target = arguments.target;
  const size_t at = target.find('@');
  if (absl::StartsWith(target, "troupe://") && at != target.npos) {
    return target.substr(at + 1, target.find('/', at) - at - 1);
  }
  return "127.0.0.1:2551";
}

int Call(const Arguments& arguments, const std::string& name,
         const pb::Message& request, pb::Message& response,
         Duration timeout = {}) {
  const std::string node = NodeToCall(arguments);
  const absl::StatusOr<HostPort> address =
      ParseAddress(absl::StripSuffix(absl::StripPrefix(node, "http://"), "/"));
  if (!address.ok()) {
    return Fail(kExitBadInput,
                absl::StrCat("the node to call: ", address.status().message()));
  }
  const auto client = Client::Connect(*address);
  if (!client.ok()) return Fail(kExitUnreachable, client.status().message());
  const absl::Status status =
      (*client)->Call(name, request, response, timeout + kPatience);
  if (status.ok()) return kExitOk;
  return Fail(absl::IsInvalidArgument(status) ? kExitBadInput : kExitFailed,
              absl::StrCat(absl::StatusCodeToString(status.code()), ": ",
                           status.message()));
}

int Send(const Arguments& arguments, const std::string& name,
         pb::Message& response) {
  v1::SendRequest request;
  request.set_target(arguments.target);
  request.mutable_message()->set_type(arguments.type);
  request.mutable_message()->set_json(arguments.body);
  if (arguments.timeout.empty())
    return Call(arguments, name, request, response);
  const absl::StatusOr<Duration> timeout = ParseDuration(arguments.timeout);
  if (!timeout.ok()) {
    return Fail(kExitBadInput,
                absl::StrCat("--timeout: ", timeout.status().message()));
  }
  *request.mutable_timeout() =
      pb::util::TimeUtil::NanosecondsToDuration(timeout->count());
  return Call(arguments, name, request, response, *timeout);
}

// A note goes to standard error, so that the table can be piped.
int Show(const Arguments& arguments, const pb::Message& response, Table table,
         const std::string& note = "") {
  if (arguments.json) return Print(ToJson(response).value_or("") + "\n");
  const int code = Print(FormatTable(std::move(table)));
  if (!note.empty()) Fail(kExitOk, note);
  return code;
}

std::string YesNo(bool value) { return value ? "yes" : "no"; }

}  // namespace

int RunAsk(const Arguments& arguments) {
  v1::Payload reply;
  if (const int code = Send(arguments, "Ask", reply)) return code;
  return Print(reply.json() + "\n");
}

int RunTell(const Arguments& arguments) {
  pb::Empty taken;
  return Send(arguments, "Tell", taken);
}

int RunMembers(const Arguments& arguments) {
  v1::ListMembersResponse response;
  if (const int code = Call(arguments, "ListMembers", pb::Empty(), response)) {
    return code;
  }
  Table table = {{"ADDRESS", "STATUS", "REACHABLE", "OLDEST", "VOTER", "ROLES",
                  "ZONE", "VERSION"}};
  for (const auto& member : response.members()) {
    table.push_back({member.address(), member.status(),
                     YesNo(member.reachable()), YesNo(member.oldest()),
                     YesNo(member.voter()), absl::StrJoin(member.roles(), ","),
                     member.zone(), member.version()});
  }
  return Show(arguments, response, std::move(table), response.notice());
}

int RunShards(const Arguments& arguments) {
  v1::ListShardsRequest request;
  request.set_type(arguments.type);
  v1::ListShardsResponse response;
  if (const int code = Call(arguments, "ListShards", request, response)) {
    return code;
  }
  Table table = {{"SHARD", "NODE", "ENTITIES"}};
  for (const auto& shard : response.shards()) {
    table.push_back({absl::StrCat(shard.id()), shard.node(),
                     absl::StrCat(shard.entities())});
  }
  return Show(arguments, response, std::move(table));
}

int RunEntities(const Arguments& arguments) {
  v1::ListEntitiesRequest request;
  request.set_type(arguments.type);
  request.set_limit(arguments.limit);
  v1::ListEntitiesResponse response;
  if (const int code = Call(arguments, "ListEntities", request, response)) {
    return code;
  }
  Table table = {{"SHARD", "NODE", "ID"}};
  for (const auto& entity : response.entities()) {
    table.push_back({absl::StrCat(entity.shard()), entity.node(), entity.id()});
  }
  return Show(arguments, response, std::move(table),
              response.truncated() ? "There are more: raise --limit." : "");
}

int RunLeave(const Arguments& arguments) {
  v1::LeaveRequest request;
  if (!arguments.addresses.empty()) request.set_address(arguments.addresses[0]);
  pb::Empty begun;
  if (const int code = Call(arguments, "Leave", request, begun)) return code;
  return Print(absl::StrCat(
      request.address().empty() ? NodeToCall(arguments) : request.address(),
      " is leaving\n"));
}

int RunDown(const Arguments& arguments) {
  v1::DownRequest request;
  request.mutable_addresses()->Add(arguments.addresses.begin(),
                                   arguments.addresses.end());
  pb::Empty done;
  if (const int code = Call(arguments, "Down", request, done)) return code;
  return Print(absl::StrCat(
      "Out of the cluster: ", absl::StrJoin(arguments.addresses, " "), "\n"));
}

}  // namespace troupe::node
