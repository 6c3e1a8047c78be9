#include "node/src/cli/call.h"

#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "node/src/gateway/guard.h"
#include "node/src/json.h"

namespace troupe::node {
namespace {

// The option --NAME, or else $TROUPE_NAME.
std::string Setting(const Arguments& arguments, const std::string& name) {
  if (arguments.Has("--" + name)) return arguments.Text("--" + name);
  const std::string variable =
      "TROUPE_" +
      absl::StrReplaceAll(absl::AsciiStrToUpper(name), {{"-", "_"}});
  const char* value = std::getenv(variable.c_str());
  return value == nullptr ? "" : value;
}

std::string NodeAsTyped(const Arguments& arguments) {
  const std::string node = Setting(arguments, "node");
  if (!node.empty() || arguments.Has("--node")) return node;
  const std::string target = arguments.Text("TARGET");
  const size_t at = target.find('@');
  if (absl::StartsWith(target, "troupe://") && at != target.npos) {
    return target.substr(at + 1, target.find('/', at) - at - 1);
  }
  return "127.0.0.1:2551";
}

// No option holds the token itself: other users can read a command line.
absl::StatusOr<Access> AccessFrom(const Arguments& arguments) {
  const std::string node = NodeAsTyped(arguments);
  Access access = {
      .protocol = absl::StartsWith(node, "https://")  ? Access::kHttps
                  : absl::StartsWith(node, "http://") ? Access::kHttp
                                                      : Access::kAny,
      .tls = {.ca = Setting(arguments, "tls-ca"),
              .cert = Setting(arguments, "tls-cert"),
              .key = Setting(arguments, "tls-key")},
      .token = Setting(arguments, "token")};
  if (arguments.Has("--token-file")) {
    const auto token = ReadToken(arguments.Text("--token-file"));
    if (!token.ok()) return Invalid(token.status().message());
    access.token = *token;
  } else if (const absl::Status fit = CheckToken(access.token);
             !access.token.empty() && !fit.ok()) {
    return Invalid("$TROUPE_TOKEN: ", fit.message());
  }
  return access;
}

}  // namespace

Options ConnectionOptions() {
  const auto file = [](const char* name, const char* doc) {
    return Option{.name = name, .doc = doc, .value_name = "FILE"};
  };
  return {{.name = "--node",
           .doc = "The node to call, by its listen or HTTP address. By default "
                  "$TROUPE_NODE, the target's node or 127.0.0.1:2551",
           .value_name = "HOST:PORT"},
          file("--tls-ca",
               "The authority to trust, for TLS. By default $TROUPE_TLS_CA"),
          file("--tls-cert",
               "The client's certificate. By default $TROUPE_TLS_CERT"),
          file("--tls-key", "Its private key. By default $TROUPE_TLS_KEY"),
          file("--token-file",
               "The token for HTTP. By default the text of $TROUPE_TOKEN")};
}

absl::StatusOr<HostPort> NodeToCall(const Arguments& arguments) {
  const std::string node = NodeAsTyped(arguments);
  const absl::StatusOr<HostPort> address = ParseAddress(absl::StripSuffix(
      absl::StripPrefix(absl::StripPrefix(node, "http://"), "https://"), "/"));
  if (address.ok()) return address;
  return Invalid("the node to call: ", address.status().message());
}

absl::StatusOr<std::unique_ptr<Client>> TryConnect(const Arguments& arguments) {
  const absl::StatusOr<HostPort> address = NodeToCall(arguments);
  if (!address.ok()) return address.status();
  const absl::StatusOr<Access> access = AccessFrom(arguments);
  if (!access.ok()) return access.status();
  return Client::Connect(*address, *access);
}

int Connect(const Arguments& arguments, std::unique_ptr<Client>& client) {
  auto connected = TryConnect(arguments);
  if (!connected.ok()) {
    return Fail(absl::IsInvalidArgument(connected.status()) ? kExitBadInput
                                                            : kExitUnreachable,
                connected.status().message());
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
