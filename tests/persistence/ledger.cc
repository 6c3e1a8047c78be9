#include "tests/persistence/ledger.h"

#include <sqlite3.h>

#include <stdexcept>
#include <utility>

namespace troupe::test::ledger {
namespace {

class FaultyStore final : public JournalStore {
 public:
  FaultyStore(std::unique_ptr<JournalStore> store, Faults& faults)
      : store_(std::move(store)), faults_(faults) {}

  static absl::Status Down() { return absl::UnavailableError("it is down"); }

  absl::StatusOr<StoreMark> Mark() override {
    if (faults_.down) return Down();
    return store_->Mark();
  }

  absl::StatusOr<std::vector<uint64_t>> Claim(
      std::span<const std::string> fences) override {
    if (faults_.down) return Down();
    return store_->Claim(fences);
  }

  absl::StatusOr<CommitResult> Commit(
      const StoreMark& seen, std::span<const StoreWrite> writes) override {
    if (faults_.paused) {
      ++faults_.waiting;
      EXPECT_TRUE(Eventually([this] { return !faults_.paused; }));
      --faults_.waiting;
    }
    if (faults_.down) return Down();
    ++faults_.commits;
    absl::Status status;
    if (faults_.before_commit) status = faults_.before_commit(writes);
    if (!status.ok()) return status;
    absl::StatusOr<CommitResult> result = store_->Commit(seen, writes);
    if (faults_.after_commit) status = faults_.after_commit(writes);
    if (!status.ok()) return status;
    return result;
  }

  absl::StatusOr<std::vector<StoreContent>> Read(
      const StoreMark& seen, std::span<const StoreRead> reads) override {
    if (faults_.down) return Down();
    auto contents = store_->Read(seen, reads);
    if (contents.ok() && faults_.after_read) faults_.after_read(*contents);
    return contents;
  }

  absl::StatusOr<std::vector<ListedStream>> ReadStreams(uint64_t after,
                                                        size_t limit) override {
    return store_->ReadStreams(after, limit);
  }

  absl::StatusOr<std::vector<TaggedRecord>> ReadTag(std::string_view tag,
                                                    uint64_t after,
                                                    size_t limit) override {
    if (faults_.down) return Down();
    return store_->ReadTag(tag, after, limit);
  }

  absl::StatusOr<std::vector<std::string>> ReadTypes() override {
    return store_->ReadTypes();
  }

 private:
  const std::unique_ptr<JournalStore> store_;
  Faults& faults_;
};

}  // namespace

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

StoreConnector Faulty(StoreConnector store, Faults& faults) {
  return [store, &faults]() -> absl::StatusOr<std::unique_ptr<JournalStore>> {
    if (faults.down) return FaultyStore::Down();
    auto connection = store();
    if (!connection.ok()) return connection;
    return std::make_unique<FaultyStore>(*std::move(connection), faults);
  };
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
