#ifndef TROUPE_PERSISTENCE_SRC_LINK_H_
#define TROUPE_PERSISTENCE_SRC_LINK_H_

#include <memory>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "troupe/core/log.h"
#include "troupe/core/mutex.h"
#include "troupe/core/time.h"
#include "troupe/persistence/store.h"

namespace troupe::persistence {

// What all connections have learned of the store. Thread-safe.
class Standing {
 public:
  Standing(StoreMark seen, Logger log)
      : log_(std::move(log)), mark_(std::move(seen)) {}

  StoreMark mark() const;
  void Advance(uint64_t commits);
  // Reads the store's mark, and takes it unless CheckMark objects.
  absl::Status Verify(JournalStore& store);

  absl::Status health() const;
  // Logs a change.
  void SetHealth(const absl::Status& health);

 private:
  const Logger log_;
  mutable Mutex mutex_;
  StoreMark mark_ ABSL_GUARDED_BY(mutex_);
  absl::Status health_ ABSL_GUARDED_BY(mutex_);
};

// A connection that is made again when it fails. For one thread at a time.
class Link {
 public:
  Link(StoreConnector connect, Standing& standing, Duration patience)
      : connect_(std::move(connect)),
        standing_(standing),
        patience_(patience) {}

  // Connects if need be, and calls `use`.
  absl::Status TryOnce(absl::FunctionRef<absl::Status(JournalStore&)> use);

  // Repeats that until it succeeds, or the store refuses, or the outage has
  // lasted longer than its patience.
  absl::Status Call(absl::FunctionRef<absl::Status(JournalStore&)> use);

  // Once a call has given up on a store that is out of reach, the others of its
  // batch fail at once, and do not each wait again.
  void BeginBatch() { gave_up_ = absl::OkStatus(); }

 private:
  absl::Status Connect();

  const StoreConnector connect_;
  Standing& standing_;
  const Duration patience_;
  std::unique_ptr<JournalStore> store_;
  absl::Status gave_up_;
  std::optional<Instant> failing_since_;
  Instant next_dial_ = Instant::min();
};

// Whether the store itself said no, and so has applied nothing.
bool IsRefusal(const absl::Status& error);

}  // namespace troupe::persistence

#endif  // TROUPE_PERSISTENCE_SRC_LINK_H_
