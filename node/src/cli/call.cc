#include "node/src/cli/call.h"

#include <cstdlib>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "node/src/json.h"

namespace troupe::node {
namespace {

std::string NodeAsTyped(const Arguments& arguments) {
  if (arguments.Has("--node")) return arguments.Text("--node");
  const char* from_environment = std::getenv("TROUPE_NODE");
  if (from_environment != nullptr && *from_environment != '\0') {
    return from_environment;
  }
  const std::string target = arguments.Text("TARGET");
  const size_t at = target.find('@');
  if (absl::StartsWith(target, "troupe://") && at != target.npos) {
    return target.substr(at + 1, target.find('/', at) - at - 1);
  }
  return "127.0.0.1:2551";
}

}  // namespace

Options ConnectionOptions() {
  return {{.name = "--node",
           .doc = "The node to call, by its listen or HTTP address. By default "
                  "$TROUPE_NODE, the target's node or 127.0.0.1:2551",
           .value_name = "HOST:PORT"}};
}

absl::StatusOr<HostPort> NodeToCall(const Arguments& arguments) {
  const std::string node = NodeAsTyped(arguments);
  const absl::StatusOr<HostPort> address =
      ParseAddress(absl::StripSuffix(absl::StripPrefix(node, "http://"), "/"));
  if (address.ok()) return address;
  return Invalid("the node to call: ", address.status().message());
}

int Connect(const Arguments& arguments, std::unique_ptr<Client>& client) {
  const absl::StatusOr<HostPort> address = NodeToCall(arguments);
  if (!address.ok()) return Fail(kExitBadInput, address.status().message());
  auto connected = Client::Connect(*address);
  if (!connected.ok()) {
    return Fail(kExitUnreachable, connected.status().message());
  }
  client = *std::move(connected);
  return kExitOk;
}

int Call(const Arguments& arguments, const std::string& name,
         const google::protobuf::Message& request,
         google::protobuf::Message& response) {
  std::unique_ptr<Client> client;
  if (const int code = Connect(arguments, client)) return code;
  const Duration timeout = arguments.Time("--timeout").value_or(Duration(0));
  const absl::Status status =
      client->Call(name, request, response, timeout + kPatience);
  return status.ok() ? kExitOk : Fail(status);
}

int Show(const Arguments& arguments, const google::protobuf::Message& response,
         Table table, const std::string& note) {
  if (arguments.Has("--json")) {
    const absl::StatusOr<std::string> json = ToJson(response);
    return json.ok() ? Print(*json + "\n") : Fail(json.status());
  }
  const int code = Print(FormatTable(std::move(table)));
  if (!note.empty()) Note(note);
  return code;
}

}  // namespace troupe::node
