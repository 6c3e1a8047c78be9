// Histories that are damaged, or older than the code, and reading them.
#include <filesystem>

#include "tests/persistence/ledger.h"
#include "troupe/core/context.h"
#include "troupe/persistence/query.h"
#include "troupe/persistence/table.h"

namespace troupe::test::ledger {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

class HistoryTest : public LedgerTest {
 protected:
  // Pays 1, 2, ... `count`.
  void Fill(int count, const PersistenceOptions& options) {
    const auto ledger = Start("a", options);
    for (int i = 1; i <= count; ++i) Await(Ask(ledger, Payment({i})));
  }

  std::string RecoveryError(const PersistenceOptions& options = {}) {
    const auto ledger = Start("a", options);
    const absl::Status error = AwaitError(Ask(ledger, Look()));
    // Or it would keep trying, and its reads would join those of the next.
    Await(ledger.StopGracefully(kPatience));
    return std::string(error.message());
  }
};

TEST_F(HistoryTest, DamageToAnyEventIsAnErrorThatNamesTheActor) {
  Fill(5, {});
  Execute("CREATE TABLE good AS SELECT * FROM events");
  const struct {
    const char* sql;
    const char* error;
  } cases[] = {
      {"UPDATE events SET record = x'' WHERE sequence = 2", "2 is damaged"},
      {"UPDATE events SET record = (SELECT record FROM good WHERE sequence = 1)"
       " WHERE sequence = 2",
       "2 is damaged"},
      {"UPDATE events SET record = x'07' WHERE sequence = 3", "in format 7"},
      {"DELETE FROM events WHERE sequence = 1", "event 1 is missing"},
      {"DELETE FROM events WHERE sequence = 3", "event 3 is missing"},
      {"DELETE FROM events WHERE sequence = 5", "event 5 is missing"},
      {"UPDATE streams SET highest = 4", "highest sequence number"}};
  for (const auto& [sql, error] : cases) {
    Execute(sql);
    EXPECT_THAT(RecoveryError(),
                testing::AllOf(HasSubstr("@actor/a cannot"), HasSubstr(error)));
    Execute(
        "REPLACE INTO events SELECT * FROM good;"
        "UPDATE streams SET highest = 5");
  }
  EXPECT_EQ(Recovered().sum(), 15);
}

TEST_F(HistoryTest, NoFlippedBitGivesAWrongState) {
  const PersistenceOptions options{.snapshot_every = 2};
  Fill(5, options);
  const auto flip = [](std::string& bytes, size_t byte) {
    bytes[byte % bytes.size()] ^= 1 << byte % 8;
  };
  for (size_t byte = 0; byte < 64; ++byte) {
    faults_.after_read = [=](std::vector<StoreContent>& contents) {
      if (contents[0].snapshot) flip(contents[0].snapshot->bytes, byte);
    };
    EXPECT_EQ(Recovered("a", options).sum(), 15);
  }
  for (size_t byte = 0; byte < 64; ++byte) {
    faults_.after_read = [=](std::vector<StoreContent>& contents) {
      flip(contents[0].events[0].bytes, byte);
    };
    EXPECT_THAT(RecoveryError(options), HasSubstr("event 5 is damaged"));
  }
}

TEST_F(HistoryTest, AnOlderSnapshotStandsInUntilThereIsNone) {
  const PersistenceOptions options{.snapshot_every = 3, .delete_events = true};
  Fill(10, options);
  Execute("UPDATE snapshots SET record = x'01' WHERE sequence = 9");
  EXPECT_EQ(Recovered("a", options).sum(), 55);
  Execute("UPDATE snapshots SET record = x'01'");
  EXPECT_THAT(RecoveryError(options), HasSubstr("snapshot 9 is damaged"));
}

TEST_F(HistoryTest, RaisingTheSnapshotVersionForcesAReplay) {
  Fill(10, {.snapshot_every = 5});
  const int applied = Ledger::applied;
  EXPECT_EQ(Recovered("a", {.snapshot_version = 1}).sum(), 55);
  EXPECT_EQ(Ledger::applied - applied, 10);
}

// Its state is no protobuf message, so it has no snapshots.
class FirstVersion : public EventSourced<FirstVersion, int64_t> {
 public:
  using Accepts = Messages<PaidTens>;
  FirstVersion() : EventSourced({.id = "a", .snapshot_every = 1}) {}
  Task<> On(const PaidTens& paid) { co_await Persist(paid, paid); }
  static void Apply(int64_t& tens, const PaidTens& paid) {
    tens += paid.tens();
  }
};

class SecondVersion : public EventSourced<SecondVersion, Total> {
 public:
  using Accepts = Messages<Look>;
  using PastEvents = Messages<PaidTens>;
  SecondVersion() : EventSourced({.id = "a"}) {}
  Total On(const Look&) { return state(); }
  static Paid Upgrade(const PaidTens& old) {
    Paid paid;
    paid.set_amount(old.tens() * 10);
    return paid;
  }
  static void Apply(Total& total, const Paid& paid) {
    Ledger::Apply(total, paid);
  }
};

TEST_F(HistoryTest, AnOldEventIsUpgradedOrElseFailsTheRecovery) {
  PaidTens paid;
  paid.set_tens(2);
  Await(system_.Spawn<FirstVersion>("first").Ask(paid, kPatience));
  EXPECT_EQ(Await(system_.Spawn<SecondVersion>("second").Ask(Look(), kPatience))
                .sum(),
            40);
  EXPECT_THAT(RecoveryError(),
              HasSubstr("event 1: this actor does not know the type "
                        "troupe.test.ledger.PaidTens"));
}

template <class Item>
std::vector<Item> All(std::unique_ptr<Cursor<Item>> cursor) {
  std::vector<Item> all;
  for (std::vector<Item> page; !(page = Await(cursor->Next())).empty();) {
    all.insert(all.end(), page.begin(), page.end());
  }
  return all;
}

std::vector<int64_t> Amounts(const std::vector<StoredEvent>& events) {
  std::vector<int64_t> amounts;
  for (const StoredEvent& event : events) {
    amounts.push_back(event.As<Paid>().value().amount());
  }
  return amounts;
}

TEST_F(HistoryTest, QueriesGoOnFromAnOffset) {
  Fill(4, {});
  Await(Ask(Start("b"), Payment({6})));
  Await(Await(JournalTable::Open(*journal_, "hidden")).table.Put("k", "v"));

  const auto ids = All(QueryIds(*journal_, ""));
  ASSERT_EQ(ids.size(), 2);
  const auto rest = All(QueryIds(*journal_, kPlainActorType, {ids[0].offset}));
  ASSERT_EQ(rest.size(), 1);
  EXPECT_EQ(rest[0].stream.id, "b");
  EXPECT_TRUE(All(QueryIds(*journal_, "other")).empty());
  EXPECT_THAT(Await(journal_->Types()), ElementsAre(kPlainActorType));

  EXPECT_THAT(Amounts(All(QueryEvents(*journal_, ids[0].stream, {.after = 2}))),
              ElementsAre(3, 4));
  const auto even = All(QueryTag(*journal_, "even"));
  ASSERT_THAT(Amounts(even), ElementsAre(2, 4, 6));
  EXPECT_THAT(Amounts(All(QueryTag(*journal_, "even", {even[0].offset}))),
              ElementsAre(4, 6));
}

TEST_F(HistoryTest, ALiveQueryFollowsWritersAndOutlastsAnOutage) {
  const auto cursor = QueryTag(*journal_, "all", {.live = true});
  Future<std::vector<StoredEvent>> first = cursor->Next();
  const auto ledger = Start();
  Await(Ask(ledger, Payment({1})));
  EXPECT_THAT(Amounts(Await(std::move(first))), ElementsAre(1));
  Await(Ask(ledger, Payment({2})));
  faults_.down = true;
  EXPECT_FALSE(cursor->Next().Wait().ok());
  faults_.down = false;
  EXPECT_THAT(Amounts(Await(cursor->Next())), ElementsAre(2));
}

TEST_F(HistoryTest, AQueryStopsAtADamagedEvent) {
  Fill(3, {});
  Execute("UPDATE events SET record = x'01' WHERE sequence = 2");
  const auto cursor = QueryTag(*journal_, "all");
  EXPECT_THAT(Amounts(Await(cursor->Next())), ElementsAre(1));
  EXPECT_EQ(AwaitError(cursor->Next()).message(),
            "@actor/a: event 2 is damaged");
}

TEST_F(HistoryTest, AQueryTellsAGapFromWhatRetentionDeleted) {
  Fill(7, {.snapshot_every = 4, .keep_snapshots = 1, .delete_events = true});
  Execute("DELETE FROM events WHERE sequence = 6");
  const auto cursor = QueryEvents(*journal_, {kPlainActorType, "a"});
  EXPECT_THAT(Amounts(Await(cursor->Next())), ElementsAre(4, 5));
  EXPECT_EQ(AwaitError(cursor->Next()).message(),
            "@actor/a: event 6 is missing");
}

TEST_F(HistoryTest, ATableKeepsItsOrderAndHasOneWriter) {
  const JournalTable first = Await(JournalTable::Open(*journal_, "t")).table;
  for (int i = 0; i < 100; ++i) {
    static_cast<void>(first.Put("count", std::to_string(i)));
  }
  static_cast<void>(first.Change({{"gone", "soon"}, {"", ""}}));
  Await(first.Erase("gone"));
  EXPECT_THAT(Await(JournalTable::Open(*journal_, "t")).rows,
              ElementsAre(Pair("", ""), Pair("count", "99")));
  EXPECT_TRUE(IsFenced(AwaitError(first.Put("late", ""))));
}

TEST_F(HistoryTest, AKeyThatAStoreMayNotTakeIsRefused) {
  const std::string key(kMaxStoreNameBytes + 1, 'k');
  EXPECT_EQ(AwaitError(journal_->WriteNote(key, "v")).message(),
            "a note's key has 2049 bytes, and the limit is 2048");
  const JournalTable table = Await(JournalTable::Open(*journal_, "t")).table;
  EXPECT_EQ(AwaitError(table.Erase(key)).message(),
            "a table's key has 2049 bytes, and the limit is 2048");
  Await(journal_->WriteNote(key.substr(1), "v"));
  EXPECT_EQ(Await(journal_->ReadNote(key.substr(1))), "v");
}

TEST_F(HistoryTest, AnEmptyPathIsAnError) {
  EXPECT_EQ(SqliteStore("")().status().message(),
            "the journal's path is empty");
}

TEST_F(HistoryTest, AnotherProgramsDatabaseIsLeftAlone) {
  journal_.reset();
  Execute("PRAGMA application_id = 5");
  EXPECT_THAT(Journal::Open(system_, SqliteStore(file_)).status().message(),
              HasSubstr("not one of Troupe's journals"));
}

// Every later release must open each fixture: add one for a new format.
TEST_F(HistoryTest, OpensAJournalOfFormat1) {
  const PersistenceOptions options{
      .snapshot_every = 2, .delete_events = true, .keep_keys_for = kForever};
  journal_.reset();
  std::filesystem::remove(file_);
  Execute(ReadFile(TROUPE_FIXTURES "/format-1.sql"));
  Reopen();
  const auto ledger = Start("a", options);
  EXPECT_EQ(Await(Ask(ledger, Idempotent("first", Payment({1})))).sum(), 1);
  EXPECT_THAT(Amounts(All(QueryTag(*journal_, "odd"))), ElementsAre(3, 5));
  EXPECT_THAT(Await(JournalTable::Open(*journal_, "t")).rows,
              ElementsAre(Pair("key", "value")));
  EXPECT_EQ(Await(Ask(ledger, Payment({6}))).sum(), 21);
}

}  // namespace
}  // namespace troupe::test::ledger
