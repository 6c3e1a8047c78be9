#include "tests/system/harness/daemon.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <iostream>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "google/protobuf/util/time_util.h"
#include "gtest/gtest.h"
#include "node/src/gateway/routes.h"
#include "node/src/json.h"
#include "troupe/core/check.h"

namespace troupe::test {
namespace {

namespace pb = google::protobuf;
using node::ParseAddress;

// For a probe: a node that is paused or cut off must not hold the others up.
constexpr Duration kProbeTimeout = std::chrono::seconds(2);

v1::SendRequest Pack(const std::string& target, const pb::Message& message) {
  v1::SendRequest request;
  request.set_target(target);
  request.mutable_message()->set_type(message.GetTypeName());
  request.mutable_message()->set_json(*node::ToJson(message));
  return request;
}

absl::Status NoAnswer(decltype(NotDelivered) stating,
                      const absl::Status& cause) {
  return stating(absl::StatusCode::kUnavailable,
                 absl::StrCat("the HTTP connection failed: ", cause.message()));
}

}  // namespace

std::string StockDaemon() { return TROUPE_DAEMON; }

Finished Troupe(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), StockDaemon());
  return RunProgram(arguments);
}

Daemon::Daemon(std::string file, DaemonOptions options)
    : file_(std::move(file)),
      options_(std::move(options)),
      http_address_(http_address()) {}

Daemon::~Daemon() {
  process_ = nullptr;
  if (!testing::Test::HasFailure()) return;
  constexpr size_t kMostPrinted = 32 << 10;
  const std::string log = Log();
  std::cerr << "---- log of " << address() << " ----\n"
            << log.substr(log.size() - std::min(log.size(), kMostPrinted));
}

std::string Daemon::address() const {
  return HostPort{options_.host, options_.port}.ToString();
}

std::string Daemon::http_address() const {
  return HostPort{options_.host, options_.http_port}.ToString();
}

void Daemon::Start() {
  TROUPE_CHECK(!Running());
  std::vector<std::string> overrides = {"node.listen=" + address(),
                                        "node.http=" + http_address(),
                                        "node.data_dir=" + data_dir()};
  if (!node::IsLoopback(options_.host)) {
    overrides.push_back("node.insecure=true");
    overrides.push_back(absl::StrCat("gateway.token=", kToken));
  }
  if (!options_.seeds.empty()) {
    overrides.push_back(absl::StrCat(
        "cluster.seeds=['", absl::StrJoin(options_.seeds, "', '"), "']"));
  }
  overrides.insert(overrides.end(), options_.overrides.begin(),
                   options_.overrides.end());
  std::vector<std::string> command = options_.prefix;
  command.insert(command.end(), {options_.binary, "node", file_});
  for (const std::string& assignment : overrides) {
    command.insert(command.end(), {"--set", assignment});
  }
  auto process = node::Process::Start({.command = command,
                                       .stdout_file = folder_.Path("log"),
                                       .stderr_file = folder_.Path("log"),
                                       .orphan_signal = SIGKILL});
  TROUPE_CHECK(process.ok());
  process_ = *std::move(process);
  Lock lock(mutex_);
  http_address_ = http_address();
  ++starts_;
  idle_.clear();
}

bool Daemon::AwaitReady() {
  return Eventually([this] {
           const auto answer = Http({"GET", "/readyz"}, kProbeTimeout);
           return !Running() || (answer.ok() && answer->status == 200);
         }) &&
         Running();
}

bool Daemon::Running() const { return process_ && !process_->Wait({}); }

int Daemon::Wait(Duration timeout) {
  return process_->Wait(timeout).value_or(-1);
}

int Daemon::Stop() {
  Signal(SIGTERM);
  return Wait();
}

int Daemon::Kill() {
  Signal(SIGKILL);
  return Wait();
}

Finished Daemon::Command(const std::vector<std::string>& arguments) const {
  std::vector<std::string> command = options_.prefix;
  command.push_back(options_.binary);
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.insert(command.end(), {"--node", address()});
  return RunProgram(command);
}

absl::StatusOr<node::HttpResponse> Daemon::Http(
    const node::HttpRequest& request, Duration timeout) {
  absl::StatusOr<std::unique_ptr<node::HttpClient>> client;
  std::string address;
  int start;
  {
    Lock lock(mutex_);
    address = http_address_;
    start = starts_;
    // The node closes connections that stay idle.
    std::erase_if(idle_, [](const Idle& idle) {
      return BootTime() - idle.since > std::chrono::seconds(10);
    });
    if (!idle_.empty()) {
      client = std::move(idle_.back().client);
      idle_.pop_back();
    }
  }
  if (!client.ok()) {
    client = node::HttpClient::Connect(*ParseAddress(address), timeout,
                                       {.token = kToken});
  }
  if (!client.ok()) return NoAnswer(NotDelivered, client.status());
  absl::StatusOr<node::HttpResponse> answer = (*client)->Send(request, timeout);
  if (!answer.ok()) return NoAnswer(OutcomeUnknown, answer.status());
  Lock lock(mutex_);
  if (start == starts_ && answer->headers["connection"] != "close") {
    idle_.push_back({*std::move(client), BootTime()});
  }
  return answer;
}

absl::Status Daemon::Call(const std::string& name, const pb::Message& request,
                          pb::Message& response, Duration timeout) {
  const auto answer = Http(node::ToHttp(name, request), timeout);
  return answer.ok() ? node::FromHttp(*answer, response) : answer.status();
}

absl::Status Daemon::AskInto(const std::string& target,
                             const pb::Message& message, Duration timeout,
                             const std::string& idempotency_key,
                             pb::Message& reply) {
  v1::SendRequest request = Pack(target, message);
  request.set_idempotency_key(idempotency_key);
  *request.mutable_timeout() =
      pb::util::TimeUtil::NanosecondsToDuration(timeout.count());
  v1::Payload payload;
  const absl::Status status =
      Call("Ask", request, payload, timeout + std::chrono::seconds(10));
  if (!status.ok()) return status;
  if (payload.type() != reply.GetTypeName()) {
    return absl::InternalError("the reply is a " + payload.type());
  }
  return node::FromJson(payload.json(), reply);
}

absl::Status Daemon::Tell(const std::string& target,
                          const pb::Message& message) {
  pb::Empty taken;
  return Call("Tell", Pack(target, message), taken, kPatience);
}

absl::StatusOr<v1::ListMembersResponse> Daemon::Members() {
  v1::ListMembersResponse response;
  const absl::Status status =
      Call("ListMembers", pb::Empty(), response, kPatience);
  if (!status.ok()) return status;
  return response;
}

absl::StatusOr<v1::ListShardsResponse> Daemon::Shards(const std::string& type) {
  v1::ListShardsRequest request;
  request.set_type(type);
  v1::ListShardsResponse response;
  const absl::Status status = Call("ListShards", request, response, kPatience);
  if (!status.ok()) return status;
  return response;
}

double Daemon::Metric(const std::string& series) {
  const std::string text =
      Http({"GET", "/metrics"}).value_or(node::HttpResponse()).body;
  const size_t line = text.find("\n" + series + " ");
  if (line == std::string::npos) return std::nan("");
  return std::stod(text.substr(line + series.size() + 2));
}

TestCluster::TestCluster(const std::string& yaml, int nodes,
                         const std::string& binary)
    : binary_(binary) {
  folder_.Write("node.yaml", "name: test\n" + yaml + "\n");
  for (int i = 0; i < nodes; ++i) Add();
}

Daemon& TestCluster::Add() {
  daemons_.emplace_back(folder_.Path("node.yaml"),
                        DaemonOptions{.binary = binary_});
  SetSeeds();
  return daemons_.back();
}

Daemon* TestCluster::Find(const std::string& address) {
  for (Daemon& daemon : daemons_) {
    if (daemon.address() == address) return &daemon;
  }
  return nullptr;
}

Daemon* TestCluster::Oldest() {
  for (Daemon& daemon : daemons_) {
    if (!daemon.Running()) continue;
    const auto view = daemon.Members().value_or(v1::ListMembersResponse());
    for (const auto& member : view.members()) {
      if (member.oldest()) return Find(member.address());
    }
    break;
  }
  return nullptr;
}

void TestCluster::SetSeeds() {
  std::vector<std::string> seeds;
  for (Daemon& daemon : daemons_) {
    if (seeds.size() < 3) seeds.push_back(daemon.address());
  }
  for (Daemon& daemon : daemons_) daemon.options().seeds = seeds;
}

bool TestCluster::Start() {
  SetSeeds();
  for (Daemon& daemon : daemons_) {
    if (!daemon.Running()) daemon.Start();
  }
  const auto runs = [](const Daemon& daemon) { return daemon.Running(); };
  return AwaitWhole() && std::all_of(begin(), end(), runs);
}

bool TestCluster::AwaitWhole(Duration timeout) {
  const auto sees_just = [](Daemon& daemon, std::set<std::string> running) {
    const auto answer = daemon.Http({"GET", "/v1/members"}, kProbeTimeout);
    v1::ListMembersResponse view;
    if (!answer.ok() || !node::FromHttp(*answer, view).ok()) return false;
    for (const auto& member : view.members()) {
      if (member.status() != "up" || !member.reachable() ||
          running.erase(member.address()) == 0) {
        return false;
      }
    }
    return running.empty();
  };
  return Eventually(
      [&] {
        std::set<std::string> running;
        for (Daemon& daemon : daemons_) {
          if (daemon.Running()) running.insert(daemon.address());
        }
        return std::all_of(begin(), end(), [&](Daemon& daemon) {
          return !running.contains(daemon.address()) ||
                 sees_just(daemon, running);
        });
      },
      timeout);
}

}  // namespace troupe::test
