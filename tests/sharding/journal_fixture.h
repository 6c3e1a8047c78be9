// Nodes that share a journal, and persistent entities to run on them.
#ifndef TROUPE_TESTS_SHARDING_JOURNAL_FIXTURE_H_
#define TROUPE_TESTS_SHARDING_JOURNAL_FIXTURE_H_

#include <string>

#include "tests/sharding/fixture.h"
#include "troupe/persistence/event_sourced.h"
#include "troupe/sharding/reminder.h"

namespace troupe::test::sharding {

// A Tallier whose bumps are events. A reminder counts as a bump.
class Ledger : public EventSourced<Ledger, Tally> {
 public:
  using Accepts = Messages<Bump, Fill, Read, Retire, Remind, Reminder>;

  Ledger(Observer* observer, std::string node);
  ~Ledger() override { observer_.OnEnded(id_); }

  // It does not wait for the write.
  void On(const Bump& bump);
  // An empty one is refused with an error.
  Task<absl::Status> On(const Fill& fill);
  Tally On(const Read&);
  void On(const Retire& retire) { retire.abruptly() ? Stop() : Passivate(); }
  Future<Done> On(const Remind& remind);
  // Fails while the data is "fail" and the latch is shut.
  absl::Status On(const Reminder& reminder);

  static void Apply(Tally& tally, const Bump& bump) { Count(bump, tally); }
  static void Apply(Tally& tally, const Fill& fill) {
    tally.set_padding(fill.padding());
  }

 private:
  Observer& observer_;
  const std::string node_;
  const std::string id_ = id();
};

// The type "tally" is made of ledgers, which take a Tallier's messages.
class JournalTest : public ShardingTest {
 protected:
  JournalTest();

  // Stops every node with no leave, and starts `count` new ones.
  void RestartAll(int count);
};

}  // namespace troupe::test::sharding

#endif  // TROUPE_TESTS_SHARDING_JOURNAL_FIXTURE_H_
