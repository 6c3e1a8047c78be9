#include "tests/sharding/journal_fixture.h"

#include <chrono>
#include <utility>

#include "troupe/persistence/sqlite.h"

namespace troupe::test::sharding {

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
  store_ = MemoryStore();
}

void JournalTest::RestartAll(int count) {
  nodes_.clear();
  Form(count);
}

}  // namespace troupe::test::sharding
