#include "tests/persistence/ledger.h"

#include <sqlite3.h>

#include <stdexcept>
#include <utility>

namespace troupe::test::ledger {

Pay Payment(std::initializer_list<int64_t> amounts) {
  Pay pay;
  pay.mutable_amounts()->Add(amounts.begin(), amounts.end());
  return pay;
}

Pay AsyncPayment(int64_t amount) {
  Pay pay = Payment({amount});
  pay.set_async(true);
  return pay;
}

Ledger::Ledger(PersistenceOptions options, bool reentrant)
    : EventSourced(std::move(options)) {
  SetReentrant(reentrant);
}

Task<absl::StatusOr<Total>> Ledger::On(const Pay& pay) {
  std::vector<Paid> events;
  int64_t sum = state().sum();
  for (const int64_t amount : pay.amounts()) {
    sum += amount;
    events.emplace_back().set_amount(amount);
    events.back().set_memo(pay.memo());
  }
  if (sum < 0) co_return absl::FailedPreconditionError("overdrawn");
  if (pay.async()) {
    PersistAsync(events);
  } else if (pay.apart()) {
    for (const Paid& event : events) co_await Persist(event);
  } else {
    co_await Persist(events);
  }
  co_return state();
}

void Ledger::On(const Crash&) { throw std::runtime_error("crash"); }

void Ledger::Apply(Total& total, const Paid& paid) {
  total.set_sum(total.sum() + paid.amount());
  if (paid.amount() == kPoison) throw std::runtime_error("poison");
  total.set_events(total.events() + 1);
  ++applied;
}

std::vector<std::string> Ledger::Tags(const Paid& paid) {
  return {"all", paid.amount() % 2 == 0 ? "even" : "odd", "all"};
}

LedgerTest::~LedgerTest() {
  faults_.paused = false;
  EXPECT_EQ(system_.Shutdown(kPatience), absl::OkStatus());
}

void LedgerTest::Reopen(JournalOptions options) {
  journal_.reset();
  journal_ =
      Journal::Open(system_, Faulty(SqliteStore(file_), faults_), options)
          .value();
}

Ref<Ledger> LedgerTest::Start(const std::string& id, PersistenceOptions options,
                              bool reentrant) {
  options.id = id;
  return system_.Spawn(Props::Of<Ledger>(options, reentrant)).As<Ledger>();
}

Ref<Ledger> LedgerTest::StartReady(PersistenceOptions options) {
  const Ref<Ledger> ledger = Start("a", std::move(options));
  Await(Ask(ledger, Look()));
  return ledger;
}

Total LedgerTest::Recovered(const std::string& id, PersistenceOptions options) {
  return Await(Ask(Start(id, std::move(options)), Look()));
}

void LedgerTest::AwaitPausedCommit() {
  ASSERT_TRUE(Eventually([this] { return faults_.waiting > 0; }));
}

StoreContent LedgerTest::Stored(const std::string& id, uint64_t snapshot) {
  const StoreRead read{.stream = {kPlainActorType, id},
                       .snapshot_through = snapshot,
                       .max_events = 1000,
                       .max_entries = 1000};
  return SqliteStore(file_)().value()->Read({}, {&read, 1}).value()[0];
}

void LedgerTest::Execute(const std::string& sql) {
  sqlite3* database = nullptr;
  sqlite3_open(file_.c_str(), &database);
  sqlite3_busy_timeout(database, 60'000);
  EXPECT_EQ(sqlite3_exec(database, sql.c_str(), nullptr, nullptr, nullptr),
            SQLITE_OK)
      << sqlite3_errmsg(database);
  sqlite3_close(database);
}

}  // namespace troupe::test::ledger
