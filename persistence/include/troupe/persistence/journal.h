#ifndef TROUPE_PERSISTENCE_JOURNAL_H_
#define TROUPE_PERSISTENCE_JOURNAL_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "troupe/core/future.h"
#include "troupe/core/time.h"
#include "troupe/persistence/store.h"

namespace troupe {

class ActorSystem;

namespace persistence {
class Engine;
}  // namespace persistence

struct JournalOptions {
  // How many actors replay at once. More share round trips to the store, and
  // take more memory. The others wait their turn, for as long as it takes.
  size_t max_recoveries = 256;

  // How long a call keeps trying a store that is out of reach, before it fails.
  Duration patience = std::chrono::seconds(2);

  // What is known of the store from an earlier run. If it has another identity,
  // or has gone backwards, Open fails with DataLoss.
  StoreMark seen;

  // For a store in memory: callers do the store's work themselves, so that the
  // journal also serves a manual ActorSystem.
  bool synchronous = false;
};

// The stored type of the persistent actors that are not entities.
inline constexpr char kPlainActorType[] = "@actor";

// Where the persistent actors of one ActorSystem keep their histories. Its own
// threads talk to the store, and writes from all actors share commits.
// Thread-safe, and a cheap handle: the last copy closes the journal.
class Journal {
 public:
  // Connects, and becomes the journal of `system`. Open it before the first
  // persistent actor starts, and keep it until the last has stopped.
  static absl::StatusOr<Journal> Open(ActorSystem& system,
                                      StoreConnector connect,
                                      JournalOptions options = {});

  // FailedPrecondition if `system` has none.
  static absl::StatusOr<Journal> Of(const ActorSystem& system);

  // Fails while the store is out of reach, full, or not the one that it was.
  absl::Status Health() const;

  // The latest that is known.
  StoreMark Mark() const;

  // Issues the next epoch of `name`. Writes with an earlier one are refused.
  Future<Fence> Claim(std::string name) const;

  // From HoldClaims on, calls to Claim wait, as on a node that has yet to prove
  // that it shares the members' store. After ReleaseClaims they go ahead, or
  // fail with `verdict`.
  void HoldClaims() const;
  void ReleaseClaims(const absl::Status& verdict) const;

  // The types that have stored events, sorted.
  Future<std::vector<std::string>> Types() const;

  // Notes are small values with no fence, of which the last one written stays.
  // An empty one is erased, and a missing one reads as empty.
  Future<Done> WriteNote(std::string key, std::string value) const;
  Future<std::string> ReadNote(std::string key) const;

  // For Troupe's own modules.
  explicit Journal(std::shared_ptr<persistence::Engine> engine)
      : engine_(std::move(engine)) {}
  // Holding this does not keep the journal open.
  std::shared_ptr<persistence::Engine> engine() const;

 private:
  std::shared_ptr<persistence::Engine> engine_;
};

// Whether a write failed because its fence has been claimed again.
bool IsFenced(const absl::Status& status);

}  // namespace troupe

#endif  // TROUPE_PERSISTENCE_JOURNAL_H_
