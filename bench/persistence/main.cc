// The speed of persistent entities, beside each store's own limits.
//
//   troupe-persistence-bench [sqlite|redis|postgres]... [ROW]...
//
// The rows are many, alone, replay and recovery. With no store or no row named,
// it runs them all. Stores are real, sync each commit, and are made in $TMPDIR.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <set>

#include "absl/strings/str_format.h"
#include "bench/persistence/bare.h"
#include "tests/common/usage.h"
#include "tests/system/persistence/bank.h"
#include "troupe/core/check.h"
#include "troupe/core/when.h"
#include "troupe/node/node.h"
#include "troupe/persistence/event_sourced.h"

namespace troupe::bench {
namespace {

using test::StoreKind;
using test::StoreServer;

// The store and Troupe take turns, and each figure is the median of its turns.
constexpr int kTurns = 5;

// Stores deposits of 1 as one batch.
struct Credit {
  int events;
};

template <uint64_t kSnapshotEvery>
class Account : public EventSourced<Account<kSnapshotEvery>, demo::Balance> {
 public:
  using Accepts = Messages<Credit>;

  Account() : Account::EventSourced({.snapshot_every = kSnapshotEvery}) {}

  Task<int64_t> On(const Credit& credit) {
    demo::Deposited event;
    event.set_amount(1);
    if (credit.events == 1) {
      co_await this->Persist(event);
    } else if (credit.events > 1) {
      this->PersistAsync(std::vector(credit.events, event));
    }
    co_return this->state().amount();
  }

  static void Apply(demo::Balance& state, const demo::Deposited& event) {
    state.set_amount(state.amount() + event.amount());
  }
};

using Usual = Account<1000>;
using Unsnapshotted = Account<0>;

// Asks for this many deposits, one after another.
struct Shop {
  int times;
};

class Customer : public Actor {
 public:
  using Accepts = Messages<Shop>;

  explicit Customer(Ref<Usual> account) : account_(std::move(account)) {}

  Task<absl::Status> On(const Shop& shop) {
    for (int i = 0; i < shop.times; ++i) {
      const auto balance = co_await account_.Ask(Credit{1});
      if (!balance.ok()) co_return balance.status();
      TROUPE_CHECK(*balance == ++balance_);
    }
    co_return absl::OkStatus();
  }

 private:
  const Ref<Usual> account_;
  int64_t balance_ = 0;
};

// A node in this process, with default settings.
class OwnNode {
 public:
  explicit OwnNode(const StoreServer& store) {
    Types types;
    types.Add<Usual>("Usual").Add<Unsnapshotted>("Unsnapshotted");
    const std::string file = folder_.Write(
        "node.yaml",
        absl::StrFormat("name: bench\n"
                        "node: {listen: '%s', http: '%s'}\n"
                        "journal: {url: '%s'}\n"
                        "entities: {usual: {type: Usual},"
                        " long: {type: Unsnapshotted}}\n",
                        test::Loopback(test::ReservePorts()),
                        test::Loopback(test::ReservePorts()), store.url()));
    node_ = Node::Start(LoadConfig(file, types).value(), types).value();
  }

  std::vector<Ref<Customer>> Customers(int count) {
    std::vector<Ref<Customer>> customers;
    for (int i = 0; i < count; ++i) {
      const std::string id = std::to_string(i);
      customers.push_back(node_->system().Spawn<Customer>(
          id, node_->Entities<Usual>("usual").Get(id)));
    }
    return customers;
  }

  int64_t CreditLong(const std::string& id, int events) {
    const auto account = node_->Entities<Unsnapshotted>("long").Get(id);
    return account.Ask(Credit{events}, test::kPatience).Wait().value();
  }

 private:
  const test::TempDir folder_;
  std::unique_ptr<Node> node_;
};

void RunAll(const std::vector<Ref<Customer>>& customers, int times) {
  std::vector<Future<Done>> runs;
  for (const Ref<Customer>& customer : customers) {
    runs.push_back(customer.Ask(Shop{times}, test::kPatience));
  }
  (void)WhenAll(std::move(runs)).Wait().value();
}

class Stopwatch {
 public:
  template <class Work>
  Stopwatch& Time(Work work) {
    const Instant start = BootTime();
    work();
    times_.push_back(std::chrono::duration<double>(BootTime() - start).count());
    return *this;
  }

  double MedianSeconds() {
    std::ranges::sort(times_);
    return times_[times_.size() / 2];
  }

 private:
  std::vector<double> times_;
};

const char* Verdict(bool met) { return met ? "met" : "MISSED"; }

// Commits one event at a time, to a stream of its own.
void CommitSingly(BareStore& bare, int turn, int events) {
  for (int i = 0; i < events; ++i)
    bare.Append(1 << 20, 1, turn * events + i, 1);
}

std::string Many(StoreServer& store, BareStore& bare) {
  constexpr int kEntities = 1000, kEach = 30, kSingles = 200;
  OwnNode node(store);
  const auto customers = node.Customers(kEntities);
  RunAll(customers, 1);
  bare.Append(0, kEntities, 0, 1);
  Stopwatch singly, batched, ours;
  for (int turn = 0; turn < kTurns; ++turn) {
    singly.Time([&] { CommitSingly(bare, turn, kSingles); });
    batched.Time([&] {
      for (int i = 1; i <= kEach; ++i) {
        bare.Append(0, kEntities, turn * kEach + i, 1);
      }
    });
    ours.Time([&] { RunAll(customers, kEach); });
  }
  const double single_rate = kSingles / singly.MedianSeconds();
  const double batched_rate = kEntities * kEach / batched.MedianSeconds();
  const double rate = kEntities * kEach / ours.MedianSeconds();
  return absl::StrFormat(
      "%.0f events/s; %.2f of the bare batched %.0f, and %.1f times the bare "
      "single %.0f, on which batching gains %.1f times: %s",
      rate, rate / batched_rate, batched_rate, rate / single_rate, single_rate,
      batched_rate / single_rate,
      Verdict(rate >= batched_rate / 2 &&
              (batched_rate < 20 * single_rate || rate >= 10 * single_rate)));
}

std::string Alone(StoreServer& store, BareStore& bare) {
  constexpr int kEvents = 500;
  OwnNode node(store);
  const auto customers = node.Customers(1);
  RunAll(customers, 1);
  Stopwatch singly, ours;
  for (int turn = 0; turn < kTurns; ++turn) {
    singly.Time([&] { CommitSingly(bare, turn, kEvents); });
    ours.Time([&] { RunAll(customers, kEvents); });
  }
  const double commit_us = singly.MedianSeconds() / kEvents * 1e6;
  const double event_us = ours.MedianSeconds() / kEvents * 1e6;
  const double allowed_us = 1.3 * commit_us + 100;
  return absl::StrFormat(
      "%.0f us an event; a bare commit takes %.0f, which allows %.0f: %s",
      event_us, commit_us, allowed_us, Verdict(event_us <= allowed_us));
}

// The most resident memory since the last call, in MiB.
double TakePeakMemory() {
  const auto peak = static_cast<double>(test::PeakResidentBytes());
  std::ofstream("/proc/self/clear_refs") << 5;
  return peak / (1 << 20);
}

std::string Replay(StoreServer& store, BareStore& bare) {
  constexpr int kEvents = 1'000'000, kPage = 4000;
  {
    OwnNode node(store);
    for (int after = 0; after < kEvents; after += kPage) {
      bare.Append(0, 1, after, kPage);
      node.CreditLong("a", kPage);
    }
  }
  Stopwatch read, ours;
  double growth = 0;
  for (int turn = 0; turn < 3; ++turn) {
    read.Time([&] {
      for (int after = 0; after < kEvents; after += kPage) {
        TROUPE_CHECK(bare.Read(0, after, kPage) == kPage * kBareEventBytes);
      }
    });
    OwnNode node(store);
    node.CreditLong("only to await the cluster", 0);
    TakePeakMemory();
    const double before = TakePeakMemory();
    ours.Time([&] { TROUPE_CHECK(node.CreditLong("a", 0) == kEvents); });
    growth = std::max(growth, TakePeakMemory() - before);
  }
  const double ratio = read.MedianSeconds() / ours.MedianSeconds();
  return absl::StrFormat(
      "%.0f events/s in %.1f MiB more memory; %.2f of the bare %.0f: %s",
      kEvents / ours.MedianSeconds(), growth, ratio,
      kEvents / read.MedianSeconds(), Verdict(ratio >= 0.5));
}

// All the entities are on the one of three daemons that is killed.
std::string Recovery(StoreServer& store, BareStore&) {
  constexpr int kEntities = 50'000, kEach = 20;
  test::Bank bank(store);
  TROUPE_CHECK(bank.Start());
  const std::vector<uint32_t> shards = bank.ShardsOf(bank[2]);
  const auto sweep = [&](int vaults, int deposits) {
    (void)bank[0]
        .Ask<bank::Swept>("/user/teller",
                          test::SweepOf(shards, vaults, deposits, kEach))
        .value();
  };
  sweep(kEntities, kEach);
  Stopwatch failover, recovery;
  failover.Time([&] {
    bank[2].Kill();
    TROUPE_CHECK(bank.AwaitSpread());
  });
  recovery.Time([&] { sweep(kEntities, 0); });
  return absl::StrFormat(
      "%d entities of %d events answer %.2f s after a failover of %.2f s: %s",
      kEntities, kEach, recovery.MedianSeconds(), failover.MedianSeconds(),
      Verdict(recovery.MedianSeconds() <= 5));
}

using Row = std::string (*)(StoreServer&, BareStore&);

// Takes the items that `words` names out of it. If it names none, gives all.
template <class Item>
std::vector<std::pair<std::string, Item>> Choose(
    std::set<std::string>& words,
    const std::vector<std::pair<std::string, Item>>& all) {
  std::vector<std::pair<std::string, Item>> chosen;
  for (const auto& item : all) {
    if (words.erase(item.first) > 0) chosen.push_back(item);
  }
  return chosen.empty() ? all : chosen;
}

int Main(std::set<std::string> words) {
  const auto kinds =
      Choose<StoreKind>(words, {{"sqlite", StoreKind::kSqlite},
                                {"redis", StoreKind::kRedis},
                                {"postgres", StoreKind::kPostgres}});
  const auto rows = Choose<Row>(words, {{"many", Many},
                                        {"alone", Alone},
                                        {"replay", Replay},
                                        {"recovery", Recovery}});
  if (!words.empty()) {
    std::cerr << *words.begin() << " is no store and no row\n";
    return 2;
  }
  for (const auto& [store_name, kind] : kinds) {
    for (const auto& [row_name, row] : rows) {
      const auto store = StoreServer::Started(kind);
      const std::string figures =
          row(*store, *BareStore::Open(kind, store->url()));
      std::cout << store_name << " " << row_name << ": " << figures
                << std::endl;
    }
  }
  return 0;
}

}  // namespace
}  // namespace troupe::bench

int main(int argc, char** argv) {
  return troupe::bench::Main({argv + 1, argv + argc});
}
