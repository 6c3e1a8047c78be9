#include "bench/cluster/visitors.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>

#include "absl/strings/str_cat.h"
#include "tests/system/persistence/bank.h"
#include "troupe/remote/cluster_client.h"

namespace troupe::test {
namespace {

using std::chrono::milliseconds;

// The accounts that visitors come back to, so that some are live in each move.
constexpr int kRegulars = 8;

node::HttpRequest Adding(const std::string& entity, const std::string& type) {
  return {.method = "POST",
          .target = absl::StrCat("/v1/ask/entity/", entity,
                                 "?type=troupe.demo.", type),
          .body = R"({"amount": 1})"};
}

}  // namespace

Visitors::Visitors(TestCluster& cluster) : host_(cluster[0]) {
  for (const Daemon& daemon : cluster) contacts_.push_back(daemon.address());
  threads_.emplace_back([this] {
    Repeat(milliseconds(50), http_visits_,
           [this](int number) { return ByHttp(number); });
  });
  threads_.emplace_back([this] {
    Repeat(milliseconds(200), grpc_visits_,
           [this](int number) { return ByGrpc(number); });
  });
}

void Visitors::Stop() {
  if (stopping_.exchange(true)) return;
  for (std::thread& thread : threads_) thread.join();
}

absl::Status Visitors::verdict() const {
  Lock lock(mutex_);
  return verdict_;
}

void Visitors::Repeat(Duration rest, std::atomic<int>& succeeded,
                      absl::FunctionRef<absl::Status(int)> visit) {
  for (int number = 0; !stopping_; ++number) {
    const uint32_t edges = outage_edges_;
    const absl::Status status = visit(number);
    if (status.ok()) {
      ++succeeded;
    } else if (edges % 2 == 0 && edges == outage_edges_) {
      Lock lock(mutex_);
      verdict_.Update(absl::InternalError(
          absl::StrCat("visit ", number, " failed: ", status.ToString())));
    }
    std::this_thread::sleep_for(rest);
  }
}

absl::Status Visitors::ByHttp(int number) {
  const auto client = node::HttpClient::Connect(
      {host_.options().host, host_.options().http_port}, kPatience);
  if (!client.ok()) return client.status();
  for (const node::HttpRequest& request :
       {Adding(absl::StrCat("guest/http-", number), "Add"),
        Adding(absl::StrCat("account/", number % kRegulars), "Deposit")}) {
    const auto answer = (*client)->Send(request, kPatience);
    if (!answer.ok()) return answer.status();
    if (answer->status != 200) return absl::UnknownError(answer->body);
  }
  // It hangs up before the last answer.
  (void)(*client)->Send(
      Adding(absl::StrCat("account/http-", number), "Deposit"),
      std::chrono::microseconds(200));
  return {};
}

absl::Status Visitors::ByGrpc(int number) {
  const std::string name = absl::StrCat("grpc-", number);
  std::ranges::rotate(contacts_, contacts_.begin() + 1);
  const auto client = ClusterClient::Start(system_, {.contacts = contacts_});
  if (!client.ok()) return client.status();

  const auto balance =
      client->Entity("account", name).Ask<demo::Balance>(DepositOf(1)).Wait();
  if (!balance.ok()) return balance.status();
  if (balance->amount() != 1) return absl::DataLossError("it was paid twice");

  const auto gap = std::make_shared<std::atomic<bool>>();
  absl::Status status = client
                            ->Subscribe(name, subscriber_.ref(),
                                        {.on_gap = [gap] { *gap = true; }})
                            .Wait()
                            .status();
  demo::Ping news;
  news.set_text(name);
  if (status.ok()) status = host_.Tell("/topic/" + name, news);
  if (!status.ok()) return status;
  while (const Message heard = subscriber_.Receive(kDefaultAskTimeout)) {
    if (heard.As<demo::Ping>()->text() == name) return {};
  }
  if (*gap) return {};
  return absl::DataLossError("a publication was lost, and no gap reported");
}

}  // namespace troupe::test
