// The command that listens to a topic.
#include <string>

#include "absl/strings/str_cat.h"
#include "node/src/cli/call.h"
#include "node/src/feature.h"
#include "node/src/json.h"
#include "troupe/cluster/pub_sub.h"
#include "troupe/v1/gateway.pb.h"

namespace troupe::node {
namespace {

int Subscribe(const Arguments& arguments) {
  v1::SubscribeRequest request;
  const std::string topic = arguments.Text("TOPIC");
  const std::string group = arguments.Text("--group");
  absl::Status named = PubSub::CheckName(topic);
  named.Update(PubSub::CheckGroup(group));
  if (!named.ok()) return Fail(kExitBadInput, named.message());
  request.set_topic(topic);
  request.set_group(group);
  request.set_json(true);

  std::unique_ptr<Client> client;
  if (const int code = Connect(arguments, client)) return code;
  int64_t left = arguments.Integer("--count").value_or(INT64_MAX);
  int code = kExitOk;
  const absl::Status status =
      client->Subscribe(request, [&](const v1::Publication& publication) {
        if (publication.missed() > 0)
          Note(absl::StrCat("missed ", publication.missed(), " messages"));
        if (!publication.has_message()) {
          Note("subscribed to " + Quote(topic));
          return true;
        }
        const v1::Payload& message = publication.message();
        code = Print(
            arguments.Has("--json")
                ? absl::StrCat(R"({"type":)", JsonString(message.type()),
                               R"(,"message":)", message.json(), "}\n")
                : absl::StrCat(message.type(), " ", message.json(), "\n"));
        return code == kExitOk && --left > 0;
      });
  return status.ok() ? code : Fail(status);
}

class Clients final : public Feature {
  std::vector<Command> Commands() const override {
    return {
        {.name = "subscribe",
         .summary =
             "Print what is published to a topic, a line for each message",
         .examples = {"news", "jobs --group workers --count 10 --json"},
         .uses = Command::kNode | Command::kTable,
         .options =
             {{.name = "TOPIC", .doc = "The topic's name", .required = true},
              {.name = "--group",
               .doc =
                   "Share what is sent to groups with this one's other members",
               .value_name = "NAME"},
              Positive("--count", "Exit after this many messages")},
         .run = Subscribe}};
  }
};

}  // namespace

std::unique_ptr<Feature> ClientsFeature() {
  return std::make_unique<Clients>();
}

}  // namespace troupe::node
