// The stock daemon, with test.Vault and test.Teller. $TROUPE_BANK names a
// folder that the nodes share with the test.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "bank.pb.h"
#include "node/demo/demo_types.h"
#include "troupe/core/when.h"
#include "troupe/demo/demo.pb.h"
#include "troupe/node/node.h"
#include "troupe/node/node_main.h"
#include "troupe/persistence/event_sourced.h"

namespace troupe::test {
namespace {

using std::chrono::milliseconds;

std::string Shared(const std::string& name) {
  return absl::StrCat(std::getenv("TROUPE_BANK"), "/", name);
}

demo::Deposited Deposited(int64_t amount) {
  demo::Deposited event;
  event.set_amount(amount);
  return event;
}

// Holds a lock that all nodes share, and so proves that nobody else does.
auto BeAlone(const std::string& id) {
  const int file =
      open(Shared("lock-" + id).c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600);
  if (flock(file, LOCK_EX | LOCK_NB) != 0) {
    std::ofstream(Shared("overlaps"), std::ios::app) << id << "\n";
  }
  return absl::Cleanup([file] { close(file); });
}

// An account that can be slow, and notes if two of it run at once.
class Vault : public EventSourced<Vault, demo::Balance> {
 public:
  using Accepts = Messages<demo::Deposit, bank::Fill, bank::Linger>;

  explicit Vault(Node& node) : node_(node) {}

  Task<demo::Balance> On(const demo::Deposit& deposit) {
    const auto alone = BeAlone(id());
    co_await Persist(Deposited(deposit.amount()));
    co_return Balance();
  }

  demo::Balance On(const bank::Fill& fill) {
    if (fill.deposits() > 0) {
      PersistAsync(std::vector(fill.deposits(), Deposited(1)));
    }
    return Balance();
  }

  Task<demo::Balance> On(const bank::Linger& linger) {
    const auto alone = BeAlone(id());
    co_await Persist(Deposited(1));
    std::ofstream(Shared("waiting-" + id())).close();
    while (!std::filesystem::exists(Shared("open"))) {
      if (linger.blocking()) {
        std::this_thread::sleep_for(milliseconds(10));
      } else {
        co_await Sleep(milliseconds(10));
      }
    }
    co_await Persist(Deposited(1));
    co_return Balance();
  }

  static void Apply(demo::Balance& state, const demo::Deposited& event) {
    state.set_amount(state.amount() + event.amount());
  }

 private:
  demo::Balance Balance() const {
    demo::Balance balance = state();
    balance.set_node(node_.address());
    return balance;
  }

  Node& node_;
};

class Teller : public Actor {
 public:
  using Accepts = Messages<bank::Sweep>;

  explicit Teller(Node& node) : node_(node) {}

  Task<absl::StatusOr<bank::Swept>> On(const bank::Sweep& sweep) {
    const Entities<Vault> vaults = node_.Entities<Vault>("vault");
    bank::Fill fill;
    fill.set_deposits(sweep.deposits());
    std::vector<Future<demo::Balance>> asks;
    for (uint32_t i = 0; i < sweep.vaults(); ++i) {
      const std::string id =
          absl::StrCat(sweep.shards(i % sweep.shards_size()), "-", i);
      asks.push_back(vaults.Get(id).Ask(fill, std::chrono::seconds(50)));
    }
    const auto balances = co_await WhenAll(std::move(asks));
    if (!balances.ok()) co_return balances.status();
    for (const demo::Balance& balance : *balances) {
      if (balance.amount() == sweep.balance()) continue;
      co_return absl::DataLossError(
          absl::StrCat("a vault holds ", balance.amount()));
    }
    co_return bank::Swept();
  }

 private:
  Node& node_;
};

}  // namespace
}  // namespace troupe::test

int main(int argc, char** argv) {
  return troupe::NodeMain(
      argc, argv,
      troupe::demo::DemoTypes()
          .Add<troupe::test::Vault>("test.Vault")
          .Add<troupe::test::Teller>("test.Teller")
          .AddShardFunction("leading_number", [](std::string_view id) {
            return std::strtoull(std::string(id).c_str(), nullptr, 10);
          }));
}
