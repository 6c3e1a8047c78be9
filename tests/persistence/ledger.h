// A persistent actor, on a store that fails on request.
#ifndef TROUPE_TESTS_PERSISTENCE_LEDGER_H_
#define TROUPE_TESTS_PERSISTENCE_LEDGER_H_

#include <atomic>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "ledger.pb.h"
#include "tests/common/common.h"
#include "tests/common/faulty_store.h"
#include "troupe/persistence/event_sourced.h"
#include "troupe/persistence/sqlite.h"
#include "troupe/testkit/testkit.h"

namespace troupe::test::ledger {

using ::testing::HasSubstr;
using testkit::Await;
using testkit::AwaitError;

Pay Payment(std::initializer_list<int64_t> amounts);
Pay AsyncPayment(int64_t amount);

struct Crash {};
struct Quit {};

// Refuses to go below zero. Apply throws for kPoison.
class Ledger : public EventSourced<Ledger, Total> {
 public:
  using Accepts = Messages<Pay, Look, Crash, Quit>;
  static constexpr int64_t kPoison = 666;

  explicit Ledger(PersistenceOptions options, bool reentrant = false);

  Task<absl::StatusOr<Total>> On(const Pay& pay);
  Total On(const Look&) { return state(); }
  void On(const Crash&);
  void On(const Quit&) { Stop(); }

  static void Apply(Total& total, const Paid& paid);
  static std::vector<std::string> Tags(const Paid& paid);

  // How many events all ledgers have applied.
  static inline std::atomic<int> applied = 0;
};

// Real threads, over a SQLite file.
class LedgerTest : public ::testing::Test {
 protected:
  LedgerTest() { Reopen(); }
  ~LedgerTest() override;

  void Reopen(JournalOptions options = {.patience = Duration(0)});

  Ref<Ledger> Start(const std::string& id = "a",
                    PersistenceOptions options = {}, bool reentrant = false);
  // One that has recovered. The runtime's message that prompts a recovery may
  // land among the first commands, and would wait there for a paused write.
  Ref<Ledger> StartReady(PersistenceOptions options = {});
  // What a new instance recovers.
  Total Recovered(const std::string& id = "a", PersistenceOptions options = {});
  void AwaitPausedCommit();

  // All that the store holds for a ledger.
  StoreContent Stored(const std::string& id = "a", uint64_t snapshot = 0);
  // Changes the file behind the journal's back.
  void Execute(const std::string& sql);

  const TempDir folder_;
  const std::string file_ = folder_.Path("journal.db");
  Faults faults_;
  testkit::TestSystem system_{{}, testkit::Clock::kReal};
  std::optional<Journal> journal_;
};

template <class M>
auto Ask(const Ref<Ledger>& ledger, M message) {
  return ledger.Ask(std::move(message), kPatience);
}

}  // namespace troupe::test::ledger

#endif  // TROUPE_TESTS_PERSISTENCE_LEDGER_H_
