#include "tests/observe/fixture.h"

#include <utility>

#include "troupe/core/context.h"

namespace troupe::test {
namespace {

// Suspends, then asks the path in the Ping, and then tells it the same.
class Relay : public Actor {
 public:
  using Accepts = Messages<demo::Ping>;

  Task<absl::StatusOr<demo::Pong>> On(const demo::Ping& ping) {
    co_await Sleep(std::chrono::milliseconds(1));
    const AnyRef next = System().Resolve(ping.text()).value();
    absl::StatusOr<demo::Pong> pong =
        co_await next.Ask<demo::Pong>(ping, kPatience);
    next.Tell(ping);
    if (pong.ok()) pong->set_text(std::string(CurrentIdempotencyKey()));
    co_return pong;
  }
};

class Stuck : public Actor {
 public:
  using Accepts = Messages<demo::Get>;

  Task<> On(const demo::Get&) { co_await Sleep(kForever); }
};

}  // namespace

Node& NodesTest::Start(std::vector<std::string> overrides) {
  const std::string address = Loopback(ReservePorts());
  const std::string http = Loopback(ReservePorts());
  const std::string seed = nodes_.empty() ? address : nodes_[0].node->address();
  overrides.insert(overrides.end(),
                   {"node.listen=" + address, "node.http=" + http,
                    "node.data_dir=" + folder_.Path(address),
                    "cluster.seeds=[" + seed + "]"});
  const std::string file = folder_.Write("node.yaml", R"(
name: test
node: {roles: [backend]}
actors: {echo: {type: troupe.demo.Echo}}
entities: {counter: {type: troupe.demo.Counter}}
)");
  const Types types = demo::DemoTypes().Add<Relay>("Relay").Add<Stuck>("Stuck");
  nodes_.push_back(
      {http, Node::Start(LoadConfig(file, types, overrides).value(), types,
                         {.log = [](const LogRecord&) {}})
                 .value()});
  Node& node = *nodes_.back().node;
  EXPECT_EQ(node.cluster().AwaitReady(kPatience), absl::OkStatus());
  return node;
}

node::HttpResponse NodesTest::Http(const node::HttpRequest& request) {
  return node::HttpClient::Connect(*node::ParseAddress(nodes_[0].http),
                                   kPatience)
      .value()
      ->Send(request, kPatience)
      .value();
}

double ValueOf(const std::string& metrics, const std::string& series) {
  const size_t line = metrics.find("\n" + series + " ");
  return line == metrics.npos
             ? -1
             : std::stod(metrics.substr(line + series.size() + 2));
}

}  // namespace troupe::test
