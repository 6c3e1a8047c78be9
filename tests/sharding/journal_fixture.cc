#include "tests/sharding/journal_fixture.h"

#include <chrono>
#include <utility>

#include "troupe/persistence/sqlite.h"

namespace troupe::test::sharding {
namespace {

class InterruptedStore final : public JournalStore {
 public:
  InterruptedStore(std::unique_ptr<JournalStore> store,
                   std::shared_ptr<std::atomic<bool>> outage)
      : store_(std::move(store)), outage_(std::move(outage)) {}

  absl::StatusOr<StoreMark> Mark() override {
    return *outage_ ? Down() : store_->Mark();
  }
  absl::StatusOr<std::vector<uint64_t>> Claim(
      std::span<const std::string> fences) override {
    return *outage_ ? Down() : store_->Claim(fences);
  }
  absl::StatusOr<CommitResult> Commit(
      const StoreMark& seen, std::span<const StoreWrite> writes) override {
    return *outage_ ? Down() : store_->Commit(seen, writes);
  }
  absl::StatusOr<std::vector<StoreContent>> Read(
      const StoreMark& seen, std::span<const StoreRead> reads) override {
    return *outage_ ? Down() : store_->Read(seen, reads);
  }
  absl::StatusOr<std::vector<ListedStream>> ReadStreams(uint64_t after,
                                                        size_t limit) override {
    return store_->ReadStreams(after, limit);
  }
  absl::StatusOr<std::vector<TaggedRecord>> ReadTag(std::string_view tag,
                                                    uint64_t after,
                                                    size_t limit) override {
    return store_->ReadTag(tag, after, limit);
  }
  absl::StatusOr<std::vector<std::string>> ReadTypes() override {
    return store_->ReadTypes();
  }

 private:
  static absl::Status Down() {
    return absl::UnavailableError("the store is down");
  }

  const std::unique_ptr<JournalStore> store_;
  const std::shared_ptr<std::atomic<bool>> outage_;
};

}  // namespace

Ledger::Ledger(Observer* observer, std::string node)
    : observer_(*observer), node_(std::move(node)) {
  observer_.OnStarted(id_);
}

void Ledger::On(const Bump& bump) {
  PersistAsync(bump);
  ++observer_.bumps;
}

Task<absl::Status> Ledger::On(const Fill& fill) {
  if (fill.padding().empty()) co_return absl::InvalidArgumentError("empty");
  co_await Persist(fill);
  co_return absl::OkStatus();
}

Tally Ledger::On(const Read&) {
  Tally tally = state();
  tally.set_node(node_);
  return tally;
}

Future<Done> Ledger::On(const Remind& remind) {
  using std::chrono::milliseconds;
  if (remind.cancel()) return CancelReminder(remind.name());
  return SetReminder(remind.name(), milliseconds(remind.delay_ms()),
                     {milliseconds(remind.every_ms()), remind.data()});
}

absl::Status Ledger::On(const Reminder& reminder) {
  EXPECT_GE(std::chrono::system_clock::now(), reminder.due);
  if (reminder.data == "fail" && !observer_.latch_open) {
    ++observer_.blocked;
    return absl::UnavailableError("not now");
  }
  Fill fill;
  fill.set_padding(state().padding() + reminder.name + reminder.data);
  PersistAsync(fill);
  On(Bump());
  return absl::OkStatus();
}

JournalTest::JournalTest() {
  props_ = [this](const std::string& address) {
    return Props::Of<Ledger>(&observer_, address);
  };
  store_ = [connect = MemoryStore(),
            outage =
                outage_]() -> absl::StatusOr<std::unique_ptr<JournalStore>> {
    return std::make_unique<InterruptedStore>(connect().value(), outage);
  };
}

void JournalTest::RestartAll(int count) {
  nodes_.clear();
  Form(count);
}

}  // namespace troupe::test::sharding
