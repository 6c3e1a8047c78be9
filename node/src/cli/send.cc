#include "node/src/cli/send.h"

#include <cerrno>
#include <cstring>
#include <utility>

#include "google/protobuf/empty.pb.h"
#include "google/protobuf/util/time_util.h"
#include "node/src/cli/call.h"
#include "node/src/cli/commands.h"
#include "node/src/cli/json_splitter.h"
#include "node/src/config/schema.h"

namespace troupe::node {
namespace {

namespace pb = google::protobuf;

// Makes the call "Ask" or "Tell" for each message, on one connection.
class Sender {
 public:
  Sender(const Arguments& arguments, std::string call)
      : arguments_(arguments),
        call_(std::move(call)),
        request_(ToRequest(arguments)) {}

  int Run() {
    if (arguments_.Has("--key") && request_.idempotency_key().empty()) {
      return Fail(kExitBadInput, "--key: is empty");
    }
    const std::string body = arguments_.Text("JSON");
    if (body == "-" || body == "@-") return SendEach(stdin, "standard input");
    if (!body.starts_with('@')) return Send("");
    const std::string name = body.substr(1);
    const std::unique_ptr<FILE, int (*)(FILE*)> file(
        std::fopen(name.c_str(), "rbe"), std::fclose);
    if (file) return SendEach(file.get(), name);
    return Fail(kExitBadInput,
                absl::StrCat(name, ": cannot be read: ", std::strerror(errno)));
  }

 private:
  // Stops at the first failure, since what follows may depend on that message.
  int SendEach(FILE* stream, const std::string& name) {
    const std::string key = request_.idempotency_key();
    JsonSplitter splitter(stream);
    for (size_t sent = 0;; ++sent) {
      const auto json = splitter.Next();
      const std::string place = absl::StrCat(
          name, ":", splitter.line(),
          sent == 0 ? "" : absl::StrCat(", after ", sent, " sent"), ": ");
      if (!json.ok())
        return Fail(kExitBadInput,
                    absl::StrCat(place, json.status().message()));
      if (!*json) {
        // A filter may let nothing through, but an empty file is a mistake.
        if (sent > 0 || stream == stdin) return kExitOk;
        return Fail(kExitBadInput, name + " holds no message");
      }
      request_.mutable_message()->set_json(**json);
      if (!key.empty())
        request_.set_idempotency_key(absl::StrCat(key, "/", sent + 1));
      if (const int code = Send(place)) return code;
    }
  }

  int Send(const std::string& place) {
    if (const int code = client_ ? kExitOk : Connect(arguments_, client_))
      return code;
    v1::Payload reply;
    pb::Empty taken;
    const bool asks = call_ == "Ask";
    const absl::Status status = client_->Call(
        call_, request_, asks ? static_cast<pb::Message&>(reply) : taken,
        arguments_.Time("--timeout").value_or(Duration(0)) + kPatience);
    if (!status.ok()) return Fail(status, place);
    return asks ? Print(reply.json() + "\n") : kExitOk;
  }

  const Arguments& arguments_;
  const std::string call_;
  v1::SendRequest request_;
  std::unique_ptr<Client> client_;
};

}  // namespace

Options MessageOptions(Options more) {
  Options options = {
      {.name = "TARGET",
       .doc = "/user/NAME, /entity/TYPE/ID, /singleton/NAME, /topic/NAME or "
              "troupe://CLUSTER@HOST:PORT/user/NAME",
       .required = true},
      {.name = "TYPE", .doc = "The message's full name", .required = true}};
  Append(options, std::move(more));
  return options;
}

Option TimeoutOption() {
  return {"--timeout",
          "How long to wait for a reply, as in 500ms; 5s by default",
          Option::kDuration};
}

v1::SendRequest ToRequest(const Arguments& arguments) {
  v1::SendRequest request;
  request.set_target(arguments.Text("TARGET"));
  request.mutable_message()->set_type(arguments.Text("TYPE"));
  request.mutable_message()->set_json(arguments.Text("JSON"));
  request.set_idempotency_key(arguments.Text("--key"));
  request.set_traceparent(arguments.Text("--traceparent"));
  if (const auto timeout = arguments.Time("--timeout")) {
    *request.mutable_timeout() =
        pb::util::TimeUtil::NanosecondsToDuration(timeout->count());
  }
  return request;
}

std::vector<Command> SendCommands() {
  const Option body = {"JSON",
                       "The message's fields. @FILE sends each JSON object in "
                       "a file, and - each one on standard input"};
  const Option key = {
      .name = "--key",
      .doc =
          "An idempotency key: a persistent actor handles it once, and answers "
          "a repeat with its first reply. From a file, message N gets KEY/N",
      .value_name = "KEY"};
  const Option trace = {.name = "--traceparent",
                        .doc = "The W3C trace that the message is part of",
                        .value_name = "HEADER"};
  return {
      {.name = "ask",
       .summary = "Send a message and print the reply as JSON.",
       .examples =
           {R"(/user/echo troupe.demo.Ping '{"text": "hi"}')",
            R"(/entity/account/alice troupe.demo.Deposit '{"amount": 5}' --key invoice-17)",
            "/user/echo troupe.demo.Ping @pings.jsonl"},
       .uses = Command::kNode,
       .options = MessageOptions({body, TimeoutOption(), key, trace}),
       .run =
           [](const Arguments& typed) { return Sender(typed, "Ask").Run(); }},
      {.name = "tell",
       .summary = "Send a message and wait for no reply.",
       .examples = {R"(/entity/counter/a troupe.demo.Add '{"amount": 2}')",
                    "/entity/counter/a troupe.demo.Add - < additions.jsonl"},
       .uses = Command::kNode,
       .options = MessageOptions({body, key, trace}),
       .run = [](const Arguments& typed) {
         return Sender(typed, "Tell").Run();
       }}};
}

}  // namespace troupe::node
