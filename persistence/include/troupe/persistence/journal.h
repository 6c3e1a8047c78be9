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

  // The types that have stored events, sorted.
  Future<std::vector<std::string>> Types() const;

  // For Troupe's own modules.
  explicit Journal(std::shared_ptr<persistence::Engine> engine)
      : engine_(std::move(engine)) {}
  const std::shared_ptr<persistence::Engine>& engine() const { return engine_; }

 private:
  std::shared_ptr<persistence::Engine> engine_;
};

// Whether a write failed because its fence has been claimed again.
bool IsFenced(const absl::Status& status);

}  // namespace troupe

#endif  // TROUPE_PERSISTENCE_JOURNAL_H_
