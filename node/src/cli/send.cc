// The commands that send messages.
#include "google/protobuf/empty.pb.h"
#include "google/protobuf/util/time_util.h"
#include "node/src/cli/call.h"
#include "node/src/cli/commands.h"
#include "troupe/v1/gateway.pb.h"

namespace troupe::node {
namespace {

namespace pb = google::protobuf;

v1::SendRequest ToRequest(const Arguments& arguments) {
  v1::SendRequest request;
  request.set_target(arguments.Text("TARGET"));
  request.mutable_message()->set_type(arguments.Text("TYPE"));
  request.mutable_message()->set_json(arguments.Text("JSON"));
  if (const auto timeout = arguments.Time("--timeout")) {
    *request.mutable_timeout() =
        pb::util::TimeUtil::NanosecondsToDuration(timeout->count());
  }
  return request;
}

int Ask(const Arguments& arguments) {
  v1::Payload reply;
  const int code = Call(arguments, "Ask", ToRequest(arguments), reply);
  return code != kExitOk ? code : Print(reply.json() + "\n");
}

int Tell(const Arguments& arguments) {
  pb::Empty taken;
  return Call(arguments, "Tell", ToRequest(arguments), taken);
}

}  // namespace

std::vector<Command> SendCommands() {
  const Option target = {
      .name = "TARGET",
      .doc =
          "/user/NAME, /entity/TYPE/ID or troupe://CLUSTER@HOST:PORT/user/NAME",
      .required = true};
  const Option type = {
      .name = "TYPE", .doc = "The message's full name", .required = true};
  const Option body = {"JSON", "The message's fields"};
  return {
      {.name = "ask",
       .summary = "Send a message and print the reply as JSON.",
       .examples = {R"(/user/echo troupe.demo.Ping '{"text": "hi"}')"},
       .uses = Command::kNode,
       .options = {target,
                   type,
                   body,
                   {"--timeout", "How long to wait, as in 500ms; 5s by default",
                    Option::kDuration}},
       .run = Ask},
      {.name = "tell",
       .summary = "Send a message and wait for no reply.",
       .examples = {R"(/entity/counter/a troupe.demo.Add '{"amount": 2}')"},
       .uses = Command::kNode,
       .options = {target, type, body},
       .run = Tell}};
}

}  // namespace troupe::node
