// The commands that show and change the cluster.
#include "absl/strings/str_join.h"
#include "google/protobuf/empty.pb.h"
#include "node/src/cli/call.h"
#include "node/src/cli/commands.h"
#include "node/src/cli/invoke.h"
#include "troupe/v1/gateway.pb.h"
#include "troupe/v1/operate.pb.h"

namespace troupe::node {
namespace {

namespace pb = google::protobuf;

std::string YesNo(bool value) { return value ? "yes" : "no"; }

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
  request.set_type(arguments.Text("TYPE"));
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
  request.set_type(arguments.Text("TYPE"));
  request.set_prefix(arguments.Text("--prefix"));
  request.set_limit(arguments.Integer("--limit").value_or(0));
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
  request.set_address(arguments.Text("ADDRESS"));
  pb::Empty begun;
  if (const int code = Call(arguments, "Leave", request, begun)) return code;
  return Print(absl::StrCat(request.address().empty()
                                ? NodeToCall(arguments)->ToString()
                                : request.address(),
                            " is leaving\n"));
}

int RunDown(const Arguments& arguments) {
  const std::vector<std::string> addresses = arguments.List("ADDRESS");
  v1::DownRequest request;
  request.mutable_addresses()->Add(addresses.begin(), addresses.end());
  pb::Empty done;
  if (const int code = Call(arguments, "Down", request, done)) return code;
  return Print(absl::StrCat(
      "Out of the cluster: ", absl::StrJoin(addresses, " "), "\n"));
}

int RunReload(const Arguments& arguments) {
  v1::ReloadResponse response;
  if (const int code = Invoke(arguments, v1::ReloadRequest(), response))
    return code;
  if (response.changes().empty() && !arguments.Has("--json"))
    return Print("Nothing has changed.\n");
  Table table = {{"CHANGE"}};
  for (const std::string& change : response.changes())
    table.push_back({change});
  return Show(arguments, response, std::move(table));
}

}  // namespace

std::vector<Command> ClusterCommands() {
  constexpr int kListing = Command::kNode | Command::kTable;
  const Option type = {
      .name = "TYPE", .doc = "A key under `entities`", .required = true};
  return {{.name = "members",
           .summary = "List the cluster's members, oldest first.",
           .examples = {"--node 127.0.0.1:2552"},
           .uses = kListing,
           .run = RunMembers},
          {.name = "shards",
           .summary = "List where an entity type's shards are.",
           .examples = {"counter --json"},
           .uses = kListing,
           .options = {type},
           .run = RunShards},
          {.name = "entities",
           .summary = "List the running entities of a type.",
           .examples = {"counter --limit 20", "account --prefix ali"},
           .uses = kListing,
           .options = {type,
                       Positive("--limit", "The most to list; 1000 by default",
                                1'000'000),
                       {"--prefix", "Only ids that start with this"}},
           .run = RunEntities},
          {.name = "reload",
           .summary = "Make a node read its files again, as SIGHUP does.",
           .examples = {"--node 127.0.0.1:2552"},
           .uses = kListing,
           .run = RunReload},
          {.name = "leave",
           .summary = "Make a member hand its work over and exit.",
           .examples = {"127.0.0.1:2553"},
           .uses = Command::kNode,
           .options = {{"ADDRESS", "The member; by default, the node called"}},
           .run = RunLeave},
          {.name = "down",
           .summary = "Take members out with no hand-off. If they are a "
                      "majority, first make sure that they are stopped.",
           .examples = {"127.0.0.1:2552 127.0.0.1:2553"},
           .uses = Command::kNode,
           .options = {{.name = "ADDRESS",
                        .doc = "The members",
                        .kind = Option::kList,
                        .required = true}},
           .run = RunDown}};
}

}  // namespace troupe::node
