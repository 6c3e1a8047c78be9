// Listing the singletons. deployer.cc starts them, with the entities.
#include "node/src/cli/invoke.h"
#include "node/src/feature.h"
#include "node/src/gateway/node_gateway.h"
#include "troupe/v1/operate.pb.h"

namespace troupe::node {
namespace {

using Request = v1::ListSingletonsRequest;
using Response = v1::ListSingletonsResponse;

absl::StatusOr<Response> ToResponse(
    const absl::StatusOr<std::vector<SingletonInfo>>& singletons) {
  if (!singletons.ok()) return singletons.status();
  Response response;
  for (const SingletonInfo& singleton : *singletons) {
    Response::Singleton& row = *response.add_singletons();
    row.set_name(singleton.name);
    row.set_node(singleton.node);
  }
  return response;
}

int RunSingletons(const Arguments& arguments) {
  Response response;
  if (const int code = Invoke(arguments, Request(), response)) return code;
  Table table = {{"NAME", "NODE"}};
  for (const auto& singleton : response.singletons())
    table.push_back({singleton.name(), singleton.node()});
  return Show(arguments, response, std::move(table));
}

class Singletons final : public Feature {
  std::unique_ptr<Part> MakePart(NodeHost& host) const override {
    host.gateway().extensions().AddCall<Request, Response>(
        "GET", "/v1/singletons",
        [&host](const Request&, Extensions::Done<Response> done) {
          host.sharding().ListSingletons().Then(
              [done = std::move(done)](
                  const absl::StatusOr<std::vector<SingletonInfo>>& found) {
                done(ToResponse(found));
              });
        });
    return nullptr;
  }

  std::vector<Command> Commands() const override {
    return {{.name = "singletons",
             .summary = "List where the singletons are.",
             .examples = {"--json"},
             .uses = Command::kNode | Command::kTable,
             .run = RunSingletons}};
  }
};

}  // namespace

std::unique_ptr<Feature> SingletonsFeature() {
  return std::make_unique<Singletons>();
}

}  // namespace troupe::node
