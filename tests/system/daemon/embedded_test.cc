// Nodes inside the test's own process, as in a user's program.
#include <atomic>
#include <csignal>
#include <future>
#include <set>

#include "gmock/gmock.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/descriptor_database.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/grpcpp.h"
#include "gtest/gtest.h"
#include "node/demo/demo_types.h"
#include "node/src/cli/client.h"
#include "tests/system/harness/daemon.h"
#include "troupe/node/node.h"
#include "troupe/v1/gateway.grpc.pb.h"
#include "troupe/v1/reflection.pb.h"

namespace troupe::test {
namespace {

using google::protobuf::Empty;
using testing::HasSubstr;

// Adds to a total that the program owns.
class Tally : public Actor {
 public:
  using Accepts = Messages<demo::Add, demo::Get, demo::Ping>;

  explicit Tally(std::atomic<int64_t>* total) : total_(*total) {}

  void On(const demo::Add& add) {
    if (add.amount() < 0) throw std::runtime_error("a negative amount");
    total_ += add.amount();
    own_ += add.amount();
  }
  demo::Count On(const demo::Get&) const {
    demo::Count count;
    count.set_value(own_);
    return count;
  }
  // Answers once the total is not zero.
  Task<demo::Pong> On(const demo::Ping&) {
    while (total_ == 0) co_await Sleep(std::chrono::milliseconds(5));
    co_return demo::Pong();
  }

 private:
  std::atomic<int64_t>& total_;
  int64_t own_ = 0;
};

class Parent : public Actor {
 public:
  using Accepts = Messages<demo::Get>;

  Parent(Node& node, const std::string& child_type)
      : child_(Spawn(*node.PropsOf(child_type), "child")) {}

  Future<demo::Count> On(const demo::Get& get) {
    return child_.Ask<demo::Count>(get, kPatience);
  }

 private:
  const AnyRef child_;
};

demo::Add Amount(int amount) {
  demo::Add add;
  add.set_amount(amount);
  return add;
}

class Embedded : public testing::Test {
 protected:
  std::unique_ptr<Node> StartFile(const std::string& file,
                                  std::vector<std::string> overrides = {},
                                  NodeHooks hooks = {}) {
    const std::string address = Loopback(ReservePorts());
    overrides.push_back("node.listen=" + address);
    overrides.push_back("node.data_dir=" + folder_.Path(address));
    const absl::StatusOr<Config> config = LoadConfig(file, types_, overrides);
    std::unique_ptr<Node> node =
        Node::Start(config.value(), types_, std::move(hooks)).value();
    EXPECT_EQ(node->cluster().AwaitReady(kPatience), absl::OkStatus());
    return node;
  }

  std::unique_ptr<Node> Start(const std::string& yaml, NodeHooks hooks = {}) {
    return StartFile(folder_.Write("f.yaml", "name: test\n" + yaml), {},
                     std::move(hooks));
  }

  static AnyRef At(Node& node, const std::string& path) {
    return node.system().Resolve(path).value();
  }

  static std::shared_ptr<grpc::Channel> Dial(const std::string& address) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    return grpc::CreateCustomChannel(
        address, grpc::InsecureChannelCredentials(), arguments);
  }

  const TempDir folder_;
  std::atomic<int64_t> total_ = 0;
  Types types_ = demo::DemoTypes()
                     .Add<Tally>("Tally", &total_)
                     .Add<Parent>("Parent", std::string("troupe.demo.Counter"));
};

// The host program's own service, which happens to have the gateway's shape.
class HostService : public v1::Gateway::Service {
  grpc::Status ListMembers(grpc::ServerContext*, const Empty*,
                           v1::ListMembersResponse* response) override {
    response->set_notice("the host's own");
    return grpc::Status::OK;
  }
};

// The wire form of the standard health service's answer.
std::string Health(const std::shared_ptr<grpc::Channel>& channel) {
  grpc::ClientContext context;
  const Empty request;
  Empty response;  // Keeps the fields that it does not know.
  std::promise<grpc::Status> done;
  grpc::TemplatedGenericStub<Empty, Empty>(channel).UnaryCall(
      &context, "/grpc.health.v1.Health/Check", {}, &request, &response,
      [&](grpc::Status status) { done.set_value(std::move(status)); });
  EXPECT_EQ(done.get_future().get().error_message(), "");
  return response.SerializeAsString();
}

TEST_F(Embedded, RunsBesideTheHostsOwnGrpcServerAndHealthService) {
  const std::string serving = "\x08\x01";
  const std::string address = Loopback(ReservePorts());
  grpc::EnableDefaultHealthCheckService(true);
  HostService service;
  const auto server =
      grpc::ServerBuilder()
          .AddListeningPort(address, grpc::InsecureServerCredentials())
          .RegisterService(&service)
          .BuildAndStart();
  const auto notice = [](const std::string& at) {
    grpc::ClientContext context;
    v1::ListMembersResponse response;
    const grpc::Status status =
        v1::Gateway::NewStub(Dial(at))->ListMembers(&context, {}, &response);
    return status.ok() ? response.notice() : status.error_message();
  };

  for (int round = 1; round <= 2; ++round) {
    const auto node = Start("entities: {tally: {type: Tally}}");
    const Entities<Tally> tallies = node->Entities<Tally>("tally");
    EXPECT_TRUE(tallies.Get("a").Ask(Amount(5), kPatience).Wait().ok());
    EXPECT_EQ(total_, 5 * round);
    EXPECT_EQ(notice(node->address()), "");
    EXPECT_EQ(notice(address), "the host's own");
    EXPECT_EQ(Health(Dial(address)), serving);

    EXPECT_EQ(node->Stop(), absl::OkStatus());
    EXPECT_FALSE(tallies.Get("a").Ask(demo::Get()).Wait().ok());
    EXPECT_FALSE(node->Entities("other").Get("a").Tell(demo::Get()));
    EXPECT_EQ(Health(Dial(address)), serving);
  }
  for (const int signal : {SIGTERM, SIGINT, SIGCHLD}) {
    struct sigaction action;
    sigaction(signal, nullptr, &action);
    EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
  }
  grpc::EnableDefaultHealthCheckService(false);
}

absl::StatusOr<v1::ReflectionResponse> Reflect(
    const std::shared_ptr<grpc::Channel>& channel, const std::string& version,
    const v1::ReflectionRequest& request) {
  grpc::ClientContext context;
  v1::ReflectionResponse response;
  std::promise<grpc::Status> done;
  grpc::TemplatedGenericStub<v1::ReflectionRequest, v1::ReflectionResponse>(
      channel)
      .UnaryCall(&context,
                 "/grpc.reflection." + version +
                     ".ServerReflection/ServerReflectionInfo",
                 {}, &request, &response, [&](grpc::Status status) {
                   done.set_value(std::move(status));
                 });
  const grpc::Status status = done.get_future().get();
  if (status.ok()) return response;
  return absl::Status(static_cast<absl::StatusCode>(status.error_code()), "");
}

TEST_F(Embedded, OnlyTheNodesOwnServerHasReflection) {
  const auto node = Start("");
  const std::string address = Loopback(ReservePorts());
  HostService service;
  const auto server =
      grpc::ServerBuilder()
          .AddListeningPort(address, grpc::InsecureServerCredentials())
          .RegisterService(&service)
          .BuildAndStart();
  for (const char* version : {"v1", "v1alpha"}) {
    v1::ReflectionRequest request;
    request.set_services("");
    EXPECT_TRUE(absl::IsUnimplemented(
        Reflect(Dial(address), version, request).status()));
    const auto ask = [&] {
      return Reflect(Dial(node->address()), version, request).value();
    };
    const v1::ReflectionResponse listed = ask();
    ASSERT_EQ(listed.services().services_size(), 2);
    for (const auto& named : listed.services().services()) {
      request.set_file_with_symbol(named.name());
      // A client needs nothing but this answer.
      google::protobuf::SimpleDescriptorDatabase files;
      const v1::ReflectionResponse described = ask();
      for (const std::string& bytes : described.files().files()) {
        google::protobuf::FileDescriptorProto file;
        ASSERT_TRUE(file.ParseFromString(bytes) && files.Add(file));
      }
      EXPECT_NE(google::protobuf::DescriptorPool(&files).FindServiceByName(
                    named.name()),
                nullptr);
    }
    request.set_file_with_symbol("no.Such");
    EXPECT_EQ(ask().error().code(), grpc::NOT_FOUND);
  }
}

TEST_F(Embedded, GrpcClientsSendBytesAndLearnTheOutcome) {
  const auto node = Start("actors: {tally: {type: Tally}}");
  const auto stub = v1::Gateway::NewStub(Dial(node->address()));
  v1::Payload reply;
  std::string outcome;
  const auto ask = [&](const char* type, const std::string& bytes) {
    v1::SendRequest request;
    request.set_target("/user/tally");
    request.mutable_message()->set_type(type);
    request.mutable_message()->set_binary(bytes);
    request.mutable_timeout()->set_seconds(60);
    grpc::ClientContext context;
    const grpc::Status status = stub->Ask(&context, request, &reply);
    const auto& trailers = context.GetServerTrailingMetadata();
    const auto found = trailers.find("troupe-outcome");
    outcome = found == trailers.end()
                  ? ""
                  : std::string(found->second.begin(), found->second.end());
    return status.error_code();
  };
  EXPECT_EQ(ask("troupe.demo.Add", Amount(3).SerializeAsString()), grpc::OK);
  EXPECT_EQ(reply.type(), "google.protobuf.Empty");
  EXPECT_EQ(ask("troupe.demo.Get", ""), grpc::OK);
  demo::Count count;
  ASSERT_TRUE(count.ParseFromString(reply.binary()));
  EXPECT_EQ(count.value(), 3);
  EXPECT_EQ(ask("troupe.demo.Add", "\xff"), grpc::INVALID_ARGUMENT);
  EXPECT_EQ(outcome, "not-delivered");
  EXPECT_NE(ask("troupe.demo.Add", Amount(-1).SerializeAsString()), grpc::OK);
  EXPECT_EQ(outcome, "unknown");
}

TEST_F(Embedded, ACallInFlightCountsTowardsTheLimitAndOutlastsAStop) {
  const auto node =
      Start("gateway: {max_calls: 1}\nactors: {tally: {type: Tally}}");
  const auto call = [&](const std::string& target) {
    v1::SendRequest request;
    request.set_target(target);
    request.mutable_message()->set_type("troupe.demo.Ping");
    request.mutable_timeout()->set_seconds(60);
    v1::Payload reply;
    return node::Client::Connect(*node::ParseAddress(node->address()))
        .value()
        ->Call("Ask", request, reply, kPatience);
  };
  auto slow = std::async(std::launch::async, [&] {
    absl::Status status;
    // One of the probes below may hold the only place.
    while (absl::IsResourceExhausted(status = call("/user/tally"))) {
    }
    return status;
  });
  EXPECT_TRUE(Eventually(
      [&] { return absl::IsResourceExhausted(call("/user/none")); }));
  auto stop = std::async(std::launch::async, [&] { return node->Stop(); });
  EXPECT_TRUE(
      Eventually([&] { return absl::IsUnavailable(call("/user/none")); }));
  total_ = 1;
  EXPECT_EQ(slow.get(), absl::OkStatus());
  EXPECT_EQ(stop.get(), absl::OkStatus());
}

TEST_F(Embedded, TheProgramGetsTheLogAndHearsOfALeave) {
  std::atomic<int> records = 0;
  std::promise<absl::Status> end;
  const auto node = Start(
      "", {.log = [&](const LogRecord&) { ++records; },
           .on_end = [&](const absl::Status& why) { end.set_value(why); }});
  EXPECT_EQ(Troupe({"leave", "--node", node->address()}).code, 0);
  EXPECT_EQ(end.get_future().get(), absl::OkStatus());
  EXPECT_GT(records, 0);
}

TEST_F(Embedded, AnActorsLastWordsReachAnotherNode) {
  class Parting : public Actor {
   public:
    explicit Parting(AnyRef heir) : heir_(std::move(heir)) {}
    void PostStop() override { heir_.Tell(Amount(7)); }

   private:
    const AnyRef heir_;
  };
  const auto staying = Start("actors: {tally: {type: Tally}}");
  const auto leaving = Start("");
  leaving->system().Spawn<Parting>(
      "parting", leaving->system().FromUri(
                     staying->system().Uri(At(*staying, "/user/tally"))));
  EXPECT_EQ(leaving->Stop(), absl::OkStatus());
  EXPECT_TRUE(Eventually([&] { return total_ == 7; }));
}

TEST_F(Embedded, AStopThatOverrunsNamesTheActor) {
  class Stuck : public Actor {
   public:
    explicit Stuck(std::shared_future<void> release)
        : release_(std::move(release)) {}
    void PostStop() override { release_.wait(); }

   private:
    std::shared_future<void> release_;
  };
  std::promise<void> release;
  types_.Add<Stuck>("Stuck", release.get_future().share());
  const auto node =
      Start("node: {shutdown_timeout: 3s}\nactors: {stuck: {type: Stuck}}");
  EXPECT_THAT(node->Stop().ToString(), HasSubstr("/user/stuck"));
  release.set_value();
}

TEST_F(Embedded, TheFibonacciExample) {
  const auto node = StartFile(TROUPE_SOURCE_DIR "/examples/fibonacci.yaml");
  std::vector<Future<demo::Computed>> answers;
  for (const int n : {10, 13, 15, 17}) {
    demo::Compute compute;
    compute.set_n(n);
    answers.push_back(
        At(*node, "/user/fib").Ask<demo::Computed>(compute, kPatience));
  }
  std::vector<int64_t> values;
  for (Future<demo::Computed>& answer : answers) {
    const demo::Computed computed = answer.Wait().value();
    values.push_back(computed.value());
    EXPECT_THAT(computed.routee(), testing::AnyOf("$a", "$b", "$c"));
  }
  EXPECT_THAT(values, testing::ElementsAre(55, 233, 610, 1597));
}

TEST_F(Embedded, YamlSetsSupervisionForActorsEntitiesAndPatterns) {
  const auto node = Start(R"(
actors:
  plain: {type: Tally}
  steady: {type: Tally, supervision: {on_failure: resume}}
deployment:
  /user/*: {dispatcher: pinned}
  /user/spawned: {supervision: {on_failure: resume}}
entities:
  tally: {type: Tally, supervision: {on_failure: resume}}
)");
  node->system().Spawn<Tally>("spawned", &total_);
  for (const auto& [path, kept] : {std::pair("/user/plain", 0),
                                   {"/user/steady", 4},
                                   {"/user/spawned", 4},
                                   {"/entity/tally/a", 4}}) {
    const AnyRef tally = At(*node, path);
    tally.Tell(Amount(4));
    tally.Tell(Amount(-1));
    EXPECT_EQ(
        tally.Ask<demo::Count>(demo::Get(), kPatience).Wait().value().value(),
        kept)
        << path;
  }
}

TEST_F(Embedded, YamlNamesAHashKeyAndMakesAGroup) {
  types_.AddHashKey("ByN", [](const Message& message) {
    return std::to_string(message.As<demo::Compute>()->n());
  });
  const auto node = Start(R"(
actors:
  a: {type: troupe.demo.Fibonacci}
  b: {type: troupe.demo.Fibonacci}
  both: {router: {strategy: consistent-hash, hash_key: ByN, paths: [/user/a, /user/b]}}
)");
  std::set<std::string> routees;
  for (int n = 0; n < 90; ++n) {
    demo::Compute compute;
    compute.set_n(n);
    const auto routee = [&] {
      return At(*node, "/user/both")
          .Ask<demo::Computed>(compute, kPatience)
          .Wait()
          .value()
          .routee();
    };
    EXPECT_EQ(*routees.insert(routee()).first, routee());
  }
  EXPECT_THAT(routees, testing::ElementsAre("a", "b"));
}

TEST_F(Embedded, YamlPlacesActorsOnAnotherNodeWithTheirSettings) {
  const auto far = Start("");
  const auto near = Start(absl::StrCat(
      "cluster: {seeds: ", far->address(), "}\n",
      "deployment: {/user/parent/*: {node: ", far->address(), "}}\n",
      "actors:\n  parent: {type: Parent}\n",
      "  counter: {type: troupe.demo.Counter, settings: {start: 9}, node: ",
      far->address(), "}\n"));
  for (const auto& [path, value] :
       {std::pair("/user/parent", 0), {"/user/counter", 9}}) {
    const auto count =
        At(*near, path).Ask<demo::Count>(demo::Get(), kPatience).Wait();
    ASSERT_TRUE(count.ok()) << count.status();
    EXPECT_EQ(count->node(), far->address());
    EXPECT_EQ(count->value(), value);
  }
}

TEST_F(Embedded, TheProgramReloadsAndReachesWhatThatAdded) {
  Config config{.name = "test", .listen = Loopback(ReservePorts())};
  config.cluster.data_dir = folder_.Path("data");
  const auto node = Node::Start(config, types_).value();
  ASSERT_EQ(node->cluster().AwaitReady(kPatience), absl::OkStatus());
  EXPECT_THAT(Troupe({"reload", "--node", node->address()}).err,
              HasSubstr("NodeHooks::reload"));

  config.entities["e"].actor.type = "Tally";
  config.singletons["s"].actor.type = "Tally";
  config.actors["mine"].type = "Tally";
  node->system().Spawn(*node->PropsOf("Tally"), "mine");
  EXPECT_THAT(node->Reload(config).status().ToString(),
              HasSubstr("actors.mine: the program has started"));
  config.actors.clear();
  EXPECT_THAT(node->Reload(config).value(),
              testing::ElementsAre("entities.e: added", "singletons.s: added"));
  EXPECT_TRUE(node->Entities<Tally>("e")
                  .Get("a")
                  .Ask(Amount(1), kPatience)
                  .Wait()
                  .ok());
  EXPECT_TRUE(
      node->Singleton<Tally>("s").Ask(Amount(1), kPatience).Wait().ok());

  EXPECT_EQ(node->Stop(), absl::OkStatus());
  EXPECT_TRUE(absl::IsUnavailable(node->Reload(config).status()));
  EXPECT_FALSE(node->Singleton<Tally>("s").Ask(Amount(1)).Wait().ok());
}

TEST_F(Embedded, AFailedStartNamesTheKeyAndHoldsNothing) {
  const auto node = Start("");
  Config config{.name = "test",
                .listen = Loopback(ReservePorts()),
                .http = node->address()};
  EXPECT_THAT(Node::Start(config, types_).status().ToString(),
              HasSubstr("node.http: cannot listen"));
  config.http = "";
  config.actors["a"].type = "Taly";
  EXPECT_THAT(Node::Start(config, types_).status().ToString(),
              HasSubstr("did you mean 'Tally'?"));
  config.actors.clear();
  EXPECT_EQ(Node::Start(config, types_).status(), absl::OkStatus());
}

}  // namespace
}  // namespace troupe::test
